// What changed from one run to another.

/** The heading under which a case's change belongs, if it has changed. Either side may be missing. */
function changeOf(before, after) {
  if (!after) return "Not in this run";
  const fails = (test) => Boolean(test && STATUSES[test.status].failure);
  if (fails(after)) return fails(before) ? "Still failing" : "Newly failing";
  if (!before) return "New";
  if (before.status !== after.status) return fails(before) && after.status === "passed" ? "Fixed" : "Other status";
  if (before.seconds == null || after.seconds == null) return null;
  // The same thresholds as in the history.
  const exceeds = (longer, shorter) => longer > Math.max(shorter * 1.5, shorter + 0.05);
  return exceeds(after.seconds, before.seconds) ? "Slower" : exceeds(before.seconds, after.seconds) ? "Faster" : null;
}

const CHANGES = [
  "Newly failing",
  "Fixed",
  "Still failing",
  "Other status",
  "Slower",
  "Faster",
  "New",
  "Not in this run",
];

function pairCases(base, run) {
  // Imported files name their targets, so two lone targets are compared whatever they are called.
  const byTarget = base.targets.length > 1 || run.targets.length > 1;
  const keyOf = (test) => `${byTarget ? test.target.name : ""}\n${test.nth}\n${test.name}`;
  const pairs = new Map(base.cases.map((before) => [keyOf(before), { before }]));
  for (const after of run.cases) pairs.set(keyOf(after), { before: pairs.get(keyOf(after))?.before, after });
  return [...pairs.values()];
}

async function compareView(run, past, state) {
  const others = past.runs.filter((each) => each.id !== run.id && isAvailable(each.id));
  if (!others.length) return card("Compare", notice("The history has no other run of these targets."));
  const base = await loadRun(state.base ?? (others.find((each) => each.id < run.id) ?? others[0]).id);
  const matches = searchFor(state.q);
  const pairs = pairCases(base, run).filter(({ before, after }) => matches(after ?? before));
  const changes = groupBy(pairs, ({ before, after }) => changeOf(before, after));
  const side = (test) => test && [statusLabel(test.status), " ", text("span.quiet", duration(test.seconds))];
  const columns = [
    { title: "Case", cell: ({ before, after }) => (after ? caseLink(after) : text("span.name", before.name)) },
    { title: "Target", kind: "tight.quiet", cell: ({ before, after }) => (after ?? before).target.name },
    { title: `Run ${base.id}`, kind: "tight", cell: ({ before }) => side(before) },
    { title: `Run ${run.id}`, kind: "tight", cell: ({ after }) => side(after) },
  ];
  const options = others.map((each) => [each.id, `run ${each.id}, ${moment(each.recorded)} ${each.title}`]);
  const section = (name) =>
    card(`${name} (${grouped(changes.get(name).length)})`, limitedTable(columns, changes.get(name)));
  return [
    text(
      "div.row",
      text("h1", `Run ${run.id}`),
      choice("base", "compared with", options, base.id, (chosen) => go({ base: chosen })),
      text("span.quiet", `${counted(changes.get(null)?.length ?? 0, "case")} unchanged`),
    ),
    CHANGES.filter((name) => changes.has(name)).map(section),
  ];
}
