// Past runs, and the cases that fail, flake or got slower in them.

function runLink(id, label) {
  return isAvailable(id) && (!embeddedRun() || `${id}` === embeddedRun())
    ? element("a.link", { href: `#run=${id}` }, label)
    : label;
}

function trendCard(heading, trends, query, remarkTitle, remark) {
  const mark = (trend, { run, status, seconds }) => {
    const title = `run ${run}: ${STATUSES[status].label} ${duration(seconds)}`;
    const href = !embeddedRun() && `#${new URLSearchParams({ run, case: trend.name, in: trend.target })}`;
    const attributes = { href, title, "aria-label": title };
    return element(`${href ? "a" : "span"}.mark.${status}`, attributes, STATUSES[status].sign);
  };
  const columns = [
    { title: "Case", kind: "name", cell: (trend) => trend.name },
    { title: "Target", kind: "tight.quiet", cell: (trend) => trend.target },
    { title: remarkTitle, kind: "tight", cell: remark },
    { title: "Results, oldest first", kind: "tight", cell: (trend) => trend.results.map((each) => mark(trend, each)) },
  ];
  const chosen = trends.filter(searchFor(query));
  return card(`${heading} (${grouped(chosen.length)})`, chosen.length > 0 && limitedTable(columns, chosen, 100));
}

function historyView(run, past, state) {
  if (!past.runs.length) return card("History", notice("This page was written without a history."));
  const recorded = new Map(past.runs.map((each) => [each.id, each.recorded]));
  const since = ({ first_failure: id }) =>
    [runLink(id, `run ${id}`), text("span.quiet", ` ${moment(recorded.get(id))}`)];
  const clean = ({ results }) =>
    `${results.filter((each) => each.status === "passed").length} of ${results.length} runs`;
  const loss = (trend) => `${duration(trend.usual_seconds)} → ${duration(trend.results.at(-1).seconds)}`;
  const count = (title, key) => ({
    title,
    kind: "number",
    cell: (each) => text(each[key] ? `span.status.${key}` : "span.quiet", grouped(each[key])),
  });
  const columns = [
    { title: "Run", kind: "tight", cell: (each) => runLink(each.id, `run ${each.id}`) },
    { title: "Recorded", kind: "tight.quiet", cell: (each) => moment(each.recorded, LONG_DATE) },
    { title: "Command", kind: "name", cell: (each) => each.title && `assay ${each.title}` },
    count("Passed", "passed"),
    count("Failed", "failed"),
    count("Skipped", "skipped"),
  ];
  return [
    trendCard("Failing", past.failing, state.q, "First failure", since),
    trendCard("Flaky", past.flaky, state.q, "Passed at the first try", clean),
    trendCard("Slower", past.slower, state.q, "Usual and latest", loss),
    card(`Runs (${grouped(past.runs.length)})`, text("div.scroll", table(columns, past.runs.slice(0, 1000)))),
  ];
}
