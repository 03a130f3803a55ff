// A written page holds its data in script elements. A served one asks the server.

const embeddedRun = () => document.querySelector("script[data-current]")?.id.slice("run-".length);
const isAvailable = (runId) => !embeddedRun() || document.getElementById(`run-${runId}`) !== null;
const loaded = new Map();

function load(id, route, prepare) {
  const read = async () => {
    if (embeddedRun()) return JSON.parse(document.getElementById(id)?.textContent ?? "null");
    const response = await fetch(route);
    if (!response.ok) throw new Error(await response.text());
    return response.json();
  };
  if (!loaded.has(id)) loaded.set(id, read().then(prepare));
  return loaded.get(id);
}

const loadHistory = () => load("history", "api/history", (past) => past ?? { runs: [] });

function loadRun(id) {
  return load(`run-${id}`, `api/runs/${encodeURIComponent(id)}`, (report) => {
    if (!report) throw new Error(`This page does not hold run ${id}. "assay serve" shows every run.`);
    const cases = [];
    for (const target of report.targets) {
      const occurrences = new Map();
      for (const test of target.cases) {
        test.target = target;
        test.index = cases.push(test) - 1;
        test.nth = occurrences.get(test.name) ?? 0;
        occurrences.set(test.name, test.nth + 1);
      }
    }
    return { id: Number(id), targets: report.targets, cases };
  });
}

/** Whether every word of the search is in the case's name, parameters, message or kernel. */
function searchFor(query) {
  const words = (query ?? "").toLowerCase().split(/\s+/).filter(Boolean);
  return (test) => {
    if (!words.length) return true;
    test.searched ??= [test.name, test.parameters, test.message, test.kernel].join("\n").toLowerCase();
    return words.every((word) => test.searched.includes(word));
  };
}

/** The cases that the address lets through. */
function chosenCases(run, { target, status, cause, q }) {
  const matches = searchFor(q);
  return run.cases.filter(
    (test) =>
      (!target || test.target.name === target) &&
      (!status || test.status === status) &&
      (!cause || test.cause === cause) &&
      matches(test),
  );
}
