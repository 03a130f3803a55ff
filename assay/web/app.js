// Draws the view that the address names, and wires up the controls that outlive a view.

const VIEWS = {
  cases: casesView,
  matrix: matrixView,
  timeline: timelineView,
  compare: compareView,
  history: historyView,
};
let latestRender = 0;
let drawnAddress = null;

function drawTabs(view) {
  const tab = (name) => {
    const attributes = { href: addressWith({ view: name === "cases" ? null : name }), id: `tab-${name}` };
    const label = name[0].toUpperCase() + name.slice(1);
    return element("a", { ...attributes, "aria-current": name === view && "page" }, label);
  };
  byId("tabs").replaceChildren(...Object.keys(VIEWS).map(tab));
}

function drawDetail(run, state) {
  const isNamed = (test) => test.name === state.case && test.target.name === state.in && test.nth === +(state.nth ?? 0);
  const test = state.case != null && run?.cases.find(isNamed);
  if (test) byId("detail").replaceChildren(caseDetail(test));
  if (test && !byId("detail").open) byId("detail").showModal();
  if (!test) byId("detail").close();
}

async function render() {
  const turn = ++latestRender;
  const state = address();
  const view = Object.hasOwn(VIEWS, state.view) ? state.view : "cases";
  // Opening or closing a case leaves the view behind it, and its scroll and focus, as they are.
  const viewAddress = addressWith({ page: state.page });
  let run, content;
  try {
    const past = await loadHistory();
    const runId = state.run ?? embeddedRun() ?? past.runs[0]?.id;
    if (runId == null) throw new Error('No runs yet. "assay run" and "assay import" record them.');
    run = await loadRun(runId);
    const failed = run.cases.filter((test) => STATUSES[test.status].failure).length;
    document.title = `${failed ? `${failed} failed` : "No failures"} · assay`;
    if (viewAddress !== drawnAddress) content = await VIEWS[view](run, past, state);
  } catch (error) {
    content = card("Nothing to show", notice(error.message));
  }
  if (turn !== latestRender) return;
  if (content) {
    const focused = document.activeElement?.id;
    drawTabs(view);
    byId("main").replaceChildren(...[content].flat(Infinity).filter(Boolean));
    if (byId("search").value !== (state.q ?? "")) byId("search").value = state.q ?? "";
    if (focused) byId(focused)?.focus({ preventScroll: true });
    drawnAddress = viewAddress;
  }
  drawDetail(run, state);
}

function setUpTheme() {
  const root = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)");
  const isDark = () => (root.dataset.theme ? root.dataset.theme === "dark" : system.matches);
  const label = () => (byId("theme").textContent = isDark() ? "Light" : "Dark");
  const withStorage = (use) => {
    try {
      use(localStorage);
    } catch {
      // CI systems show reports in sandboxed frames, which have no storage. The choice then lasts for the visit.
    }
  };
  withStorage((storage) => storage.assayTheme && (root.dataset.theme = storage.assayTheme));
  byId("theme").addEventListener("click", () => {
    root.dataset.theme = isDark() ? "light" : "dark";
    withStorage((storage) => (storage.assayTheme = root.dataset.theme));
    label();
  });
  label();
}

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (byId("detail").open || event.target.matches("input, select")) return;
  if (event.key === "/") {
    event.preventDefault();
    byId("search").focus();
  } else if (event.key === "j" || event.key === "k") {
    const links = [...document.querySelectorAll('main a[id^="case-"]')];
    links[links.indexOf(document.activeElement) + (event.key === "j" ? 1 : -1)]?.focus();
  }
}

addEventListener("DOMContentLoaded", () => {
  setUpTheme();
  // Typing replaces the address, so that Back does not undo it letter by letter.
  byId("search").addEventListener("input", (event) => location.replace(addressWith({ q: event.target.value })));
  byId("detail").addEventListener("close", () => address().case != null && go({ page: address().page }));
  byId("detail").addEventListener("click", (event) => event.target === byId("detail") && byId("detail").close());
  addEventListener("keydown", onKey);
  addEventListener("hashchange", render);
  render();
});
