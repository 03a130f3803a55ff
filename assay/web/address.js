// Everything that a view depends on is in the address, after the "#".

const address = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

/** The present address with some changes; null removes a key. Paging and the open case do not outlive a change. */
function addressWith(changes) {
  const wanted = { ...address(), page: null, case: null, in: null, nth: null, ...changes };
  return `#${new URLSearchParams(Object.entries(wanted).filter(([, value]) => value != null && value !== ""))}`;
}

function go(changes) {
  location.hash = addressWith(changes);
}

const caseAddress = (test) =>
  addressWith({ page: address().page, case: test.name, in: test.target.name, nth: test.nth || null });

/** A link that sets some keys, or removes them again if they are all set already. */
function toggleLink(selector, changes, ...children) {
  const present = address();
  const active = Object.entries(changes).every(([key, value]) => (present[key] ?? null) === value);
  const href = addressWith(active ? Object.fromEntries(Object.keys(changes).map((key) => [key, null])) : changes);
  const id = `toggle-${encodeURIComponent(JSON.stringify(changes))}`;
  return element(selector, { href, id, "aria-current": active && "true" }, children);
}

const caseLink = (test) => element("a.name", { href: caseAddress(test), id: `case-${test.index}` }, test.name);

function caseMark(test) {
  const title = `${test.name}: ${STATUSES[test.status].label} ${duration(test.seconds)}`;
  const attributes = { href: caseAddress(test), id: `case-${test.index}`, title, "aria-label": title };
  return element(`a.mark.${test.status}`, attributes, STATUSES[test.status].sign);
}
