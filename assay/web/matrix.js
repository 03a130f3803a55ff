// Parameterised cases, one parameter against another.

const MAX_MATRIX_LINES = 150;
const MAX_MARKS_IN_CELL = 24;

/** "(f32, (1, 2))" gives ["f32", "(1, 2)"]. */
function tupleItems(printed) {
  if (!printed.startsWith("(") || !printed.endsWith(")")) return [printed];
  const items = [""];
  let depth = 0;
  for (const token of printed.slice(1, -1).match(/"(?:\\.|[^"\\])*"|[^]/g) ?? []) {
    if (/^[([{<]$/.test(token)) depth++;
    if (/^[)\]}>]$/.test(token)) depth--;
    if (token === "," && depth === 0) items.push("");
    else items[items.length - 1] += token;
  }
  return items.map((item) => item.trim().replace(/^(?:\w+ pointing to )?"(.+)"$/, "$1"));
}

const numbered = (values) => values.map((value, index) => [`parameter ${index + 1}`, value]);

/** {family, values: Map from a parameter's name to its value}, or null for a case without parameters. */
function parametersOf({ name, parameters }) {
  const result = (family, pairs) => ({ family, values: new Map(pairs) });
  let match;
  // TensorFlow's combinations: Suite.testName_test_key_value_key_value
  if ((match = name.match(/^(.+?)_test_((?:[^_]+_[^_]+_?)+)$/))) {
    return result(match[1], [...match[2].matchAll(/([^_]+)_([^_]+)/g)].map((pair) => [pair[1], pair[2]]));
  }
  // pytest: name[a-b]
  if ((match = name.match(/^(.+?)\[(.+)\]$/))) return result(match[1], numbered(match[2].split("-")));
  // GoogleTest, by value: Prefix/Suite.Case/3, or a name such as /f32_transposed
  if ((match = name.match(/^(.+)\.([^./]+)\/([^/]+)$/))) {
    const printed = /^\d+$/.test(match[3]) && parameters && !parameters.includes("-byte object <");
    return result(match[1], [...numbered(printed ? tupleItems(parameters) : match[3].split("_")), ["test", match[2]]]);
  }
  // GoogleTest, by type: Suite/0.Case
  if ((match = name.match(/^(.+)\/([^./]+)\.([^./]+)$/)) && (parameters || /^\d+$/.test(match[2]))) {
    return result(match[1], [["type", parameters ?? match[2]], ["test", match[3]]]);
  }
  return null;
}

function matrixTable(cases, rowName, columnName) {
  const valueOf = (test, name) => test.matrix.values.get(name) ?? "";
  const rows = [...groupBy(cases, (test) => valueOf(test, rowName))];
  const columns = [...new Set(cases.map((test) => valueOf(test, columnName)))];
  const shownColumns = columns.slice(0, MAX_MATRIX_LINES);
  const cell = (members = []) => {
    const worstFirst = members.length > MAX_MARKS_IN_CELL ? sortCases(members, SORT_KEYS.status, false) : members;
    const rest = members.length > MAX_MARKS_IN_CELL && text("span.note", ` +${members.length - MAX_MARKS_IN_CELL}`);
    return text("td", worstFirst.slice(0, MAX_MARKS_IN_CELL).map(caseMark), rest);
  };
  const row = ([value, members]) => {
    const cells = groupBy(members, (test) => valueOf(test, columnName));
    return text("tr", element("th.name", { scope: "row" }, value), shownColumns.map((each) => cell(cells.get(each))));
  };
  const headings = shownColumns.map((value) => element("th.name", { scope: "col" }, value));
  const head = text("thead", text("tr", text("th", columnName ? `${rowName} \\ ${columnName}` : rowName), headings));
  return [
    text("div.scroll", text("table.matrix", head, text("tbody", rows.slice(0, MAX_MATRIX_LINES).map(row)))),
    Math.max(rows.length, columns.length) > MAX_MATRIX_LINES &&
      notice(`Only the first ${MAX_MATRIX_LINES} values of a parameter are shown; search to narrow them.`),
  ];
}

function matrixCard(run, state) {
  const parameterised = chosenCases(run, state).filter((test) => (test.matrix ??= parametersOf(test)));
  const families = groupBy(parameterised, (test) => test.matrix.family);
  if (!families.size) return card("Matrix", notice("None of these cases has parameters."));
  const failures = (members) => members.filter((test) => STATUSES[test.status].failure).length;
  const ranked = [...families].map(([name, members]) => ({ name, members, failed: failures(members) }));
  ranked.sort((a, b) => b.failed - a.failed || b.members.length - a.members.length);
  const family = ranked.find((each) => each.name === state.family) ?? ranked[0];

  const pairs = groupBy(family.members.flatMap((test) => [...test.matrix.values]), ([name]) => name);
  const variety = new Map([...pairs].map(([name, each]) => [name, new Set(each.map(([, value]) => value)).size]));
  const names = [...variety.keys()].sort((a, b) => variety.get(b) - variety.get(a));
  const rows = names.includes(state.rows) ? state.rows : names[0];
  const others = names.filter((name) => name !== rows);
  const columns = others.includes(state.columns) ? state.columns : others[0];

  const label = ({ name, members, failed }) => `${name} (${members.length}${failed ? `, ${failed} failed` : ""})`;
  const options = (list) => list.map((name) => [name, name]);
  const controls = [
    choice("family", "Family", ranked.map((each) => [each.name, label(each)]), family.name, (chosen) =>
      go({ family: chosen, rows: null, columns: null }),
    ),
    choice("rows", "Rows", options(names), rows, (chosen) => go({ rows: chosen })),
    columns && choice("columns", "Columns", options(others), columns, (chosen) => go({ columns: chosen })),
    clearFiltersLink(state),
  ];
  return card(controls, matrixTable(family.members, rows, columns));
}

const matrixView = (run, past, state) => [runHeading(run, past, state), matrixCard(run, state)];
