// The run's heading, its targets and causes, and the table of cases.

function countsByStatus(cases) {
  const counts = Object.fromEntries(Object.keys(STATUSES).map((status) => [status, 0]));
  for (const test of cases) counts[test.status]++;
  return Object.entries(counts).filter(([, count]) => count);
}

function runHeading(run, past, state) {
  const chosen = run.targets.filter((target) => !state.target || target.name === state.target);
  const cases = chosen.flatMap((target) => target.cases);
  const counts = countsByStatus(cases);
  const timed = chosen.filter((target) => target.started);
  const start = timed.reduce((least, target) => Math.min(least, Date.parse(target.started)), Infinity);
  const end = timed.reduce((most, target) => Math.max(most, Date.parse(target.started) + target.seconds * 1000), 0);
  const seconds = chosen.length === 1 ? chosen[0].seconds : timed.length ? (end - start) / 1000 : null;
  const title = past.runs.find((each) => each.id === run.id)?.title;
  const facts = [
    counted(cases.length, "case"),
    timed.length > 0 && `ran ${moment(start, LONG_DATE)}`,
    seconds != null && `took ${duration(seconds)}`,
    title && `run ${run.id}: assay ${title}`,
  ];
  const chip = ([status, count]) =>
    toggleLink(`a.count.${status}`, { status }, `${grouped(count)} ${STATUSES[status].label}`);
  return [
    text(
      "div.row",
      text(
        "div.grow",
        text(
          "div.row",
          text("h1", chosen.length === 1 ? chosen[0].name : counted(chosen.length, "target")),
          chosen.length === 1 && statusLabel(chosen[0].status),
        ),
        text("div.quiet", facts.filter(Boolean).join(" · ")),
      ),
      counts.map(chip),
    ),
    text("div.proportions", counts.map(([status, count]) => element(`span.${status}`, { style: `flex:${count}` }))),
  ];
}

function targetsCard(run, state, besideCauses) {
  if (run.targets.length < 2) return null;
  const chips = (target) =>
    countsByStatus(target.cases).map(([status, count]) => {
      const label = `${STATUSES[status].sign} ${grouped(count)}`;
      const chip = toggleLink(`a.count.${status}`, { target: target.name, status }, label);
      chip.title = chip.ariaLabel = `${count} ${STATUSES[status].label}`;
      return chip;
    });
  const columns = [
    { title: "Status", kind: "tight", cell: (target) => statusLabel(target.status) },
    { title: "Target", cell: (target) => toggleLink("a.name", { target: target.name }, target.name) },
    { title: "Cases", kind: "tight", cell: chips },
    !besideCauses && { title: "Started", kind: "tight.quiet", cell: (target) => moment(target.started) },
    { title: "Took", kind: "number", cell: (target) => duration(target.seconds) },
  ];
  const worstFirst = run.targets.toSorted((a, b) => STATUSES[a.status].rank - STATUSES[b.status].rank);
  const rows = table(columns.filter(Boolean), worstFirst, (target) => ({ class: target.name === state.target && "chosen" }));
  return card("Targets", text("div.scroll.short", rows));
}

function causesCard(run, state) {
  const failures = chosenCases(run, { target: state.target }).filter((test) => test.cause);
  if (!failures.length) return null;
  const causes = [...groupBy(failures, (test) => test.cause)].sort((a, b) => b[1].length - a[1].length);
  const isByMessage = (test) => test.message && !test.kernel && !test.poisoned_by?.length;
  const wording = (cause, [first, ...others]) =>
    isByMessage(first) && others.every((test) => test.message === first.message) ? first.message : cause;
  const columns = [
    { title: "Cases", kind: "number", cell: ([, members]) => grouped(members.length) },
    { title: "Cause", cell: ([cause, members]) => toggleLink("a.name", { cause }, wording(cause, members)) },
  ];
  const rows = table(columns, causes.slice(0, 500), ([cause]) => ({ class: cause === state.cause && "chosen" }));
  return card(`Failures: ${counted(causes.length, "cause")}`, text("div.scroll.short", rows));
}

const SORT_KEYS = {
  status: (test) => STATUSES[test.status].rank,
  // Padded, so that "Case/2" comes before "Case/10"; a collator is many times slower on a large run.
  name: (test) => (test.sortName ??= test.name.toLowerCase().replace(/\d+/g, (digits) => digits.padStart(12, "0"))),
  shard: (test) => test.shard,
  started: (test) => test.started,
  seconds: (test) => test.seconds,
};

/** What is unknown comes last in either direction. */
function sortCases(cases, key, descending) {
  const known = cases.filter((test) => key(test) != null);
  known.sort((a, b) => (key(a) === key(b) ? 0 : key(a) < key(b) === descending ? 1 : -1));
  return known.concat(cases.filter((test) => key(test) == null));
}

function pager(total, size, page, pages) {
  const step = (id, label, sign, to) => {
    const possible = to !== page && to >= 1 && to <= pages;
    const attributes = { id, type: "button", "aria-label": label, "aria-disabled": `${!possible}` };
    return element("button", { ...attributes, onclick: () => possible && go({ page: to }) }, sign);
  };
  const sizes = [...new Set([10, 25, 50, 100, 500, size])].sort((a, b) => a - b).map((each) => [each, each]);
  const range = `${total ? (page - 1) * size + 1 : 0} - ${Math.min(total, page * size)} of ${total}`;
  return text(
    "div.row.pager",
    choice("size", "Items per page", sizes, size, (chosen) => go({ size: chosen })),
    element("span", { id: "range" }, range),
    step("first", "First page", "«", 1),
    step("previous", "Previous page", "‹", page - 1),
    step("next", "Next page", "›", page + 1),
    step("last", "Last page", "»", pages),
  );
}

function clearFiltersLink(state) {
  const active = ["target", "status", "cause", "q"].filter((key) => state[key]);
  const href = addressWith(Object.fromEntries(active.map((key) => [key, null])));
  return active.length > 0 && element("a.link", { href, id: "clear" }, "Clear filters");
}

function casesCard(run, state) {
  const sort = Object.hasOwn(SORT_KEYS, state.sort) ? state.sort : "status";
  const descending = state.order === "down";
  const cases = sortCases(chosenCases(run, state), SORT_KEYS[sort], descending);
  const size = Math.min(Math.max(parseInt(state.size) || 25, 1), 5000);
  const pages = Math.max(1, Math.ceil(cases.length / size));
  const page = Math.min(Math.max(parseInt(state.page) || 1, 1), pages);
  const column = (key, title, kind, cell) => {
    const down = key === sort ? !descending : key === "seconds";
    const href = addressWith({ sort: key, order: down ? "down" : null });
    const link = element("a", { href, id: `sort-${key}` }, title, key === sort && (descending ? " ↓" : " ↑"));
    return { title: link, kind, cell, sorted: key === sort && (descending ? "descending" : "ascending") };
  };
  const why = (test) => [test.message, test.kernel && `${test.kernel_state ?? "kernel"}: ${test.kernel}`];
  const nameCell = (test) => [caseLink(test), text("div.note", why(test).filter(Boolean).join(" · "))];
  // A pytest case's name starts with its target.
  const targetCell = (test) => !test.name.startsWith(`${test.target.name}::`) && test.target.name;
  const hasTargets = run.targets.length > 1 && run.cases.some(targetCell);
  const columns = [
    column("status", "Status", "tight", (test) => statusLabel(test.status)),
    column("name", "Case", "", nameCell),
    hasTargets && { title: "Target", kind: "tight.quiet", cell: targetCell },
    run.cases.some((test) => test.shard != null) && column("shard", "Shard", "number", (test) => test.shard),
    column("started", "Start time", "tight.quiet", (test) => moment(test.started)),
    column("seconds", "Run time", "number", (test) => duration(test.seconds)),
  ];
  const rows = table(columns.filter(Boolean), cases.slice((page - 1) * size, page * size));
  return card(
    [text("h2.grow", "Cases"), clearFiltersLink(state)],
    element("div.scroll", { id: "cases" }, rows),
    !cases.length && notice("No case matches."),
    pager(cases.length, size, page, pages),
  );
}

function casesView(run, past, state) {
  const causes = causesCard(run, state);
  const overview = [targetsCard(run, state, Boolean(causes)), causes].filter(Boolean);
  return [runHeading(run, past, state), overview.length > 0 && text("div.pair", overview), casesCard(run, state)];
}
