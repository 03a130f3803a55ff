// When each attempt ran, with one lane for each worker.

const MAX_BARS = 3000;

function barsOf(test) {
  const timed = (test.attempts ?? [test]).filter((attempt) => attempt.started != null);
  return timed.map(({ status, started, seconds, worker, traced }) => {
    const lane = [test.shard != null && `shard ${test.shard}`, worker != null && `worker ${worker}`].filter(Boolean);
    const start = Date.parse(started) / 1000;
    return { test, status, traced, start, seconds: seconds ?? 0, lane: lane.join(", ") || test.target.name };
  });
}

function timelineCard(run, state) {
  const bars = chosenCases(run, state).flatMap(barsOf);
  if (!bars.length) return card("Timeline", notice("None of these cases has a start time."));
  const start = bars.reduce((least, bar) => Math.min(least, bar.start), Infinity);
  const span = bars.reduce((most, bar) => Math.max(most, bar.start + bar.seconds - start), 0.001);
  const weight = (bar) => (STATUSES[bar.status].failure ? 1e12 : 0) + bar.seconds;
  const shown = bars.sort((a, b) => weight(b) - weight(a)).slice(0, MAX_BARS).sort((a, b) => a.start - b.start);
  const draw = (bar) => {
    const name = bar.test.name + (bar.traced ? " (traced run)" : "");
    const title = `${name}:  ${STATUSES[bar.status].label} ${duration(bar.seconds)}`;
    const style = `left:${(100 * (bar.start - start)) / span}%;width:${(100 * bar.seconds) / span}%`;
    const attributes = { href: caseAddress(bar.test), style, title, "aria-label": title };
    return element(`a.${bar.status}`, attributes, bar.seconds > span / 25 && bar.test.name);
  };
  const lanes = [...groupBy(shown, (bar) => bar.lane)].sort(([a], [b]) => a.localeCompare(b, "en", { numeric: true }));
  const axis = text("div.axis.note", [0, 0.25, 0.5, 0.75, 1].map((part) => text("span", duration(part * span))));
  const lane = ([name, members]) => [text("span.quiet", name), text("div.lane", members.map(draw))];
  return card(
    [text("h2.grow", "Timeline"), clearFiltersLink(state)],
    text("div.lanes", lanes.map(lane), text("span"), axis),
    bars.length > MAX_BARS && notice(`Of ${grouped(bars.length)} attempts, the failures and the longest are shown.`),
  );
}

const timelineView = (run, past, state) => [runHeading(run, past, state), timelineCard(run, state)];
