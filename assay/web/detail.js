// One case: its facts, output, attempts and kernels.

const outputBlock = (output) => element("pre", { tabindex: 0 }, output || text("span.quiet", "No output."));

function factList(test) {
  const code = (value) => value && text("span.name", value);
  const kernel = test.kernel && [
    text("strong", test.kernel),
    test.kernel_state && ` (${test.kernel_state}) `,
    code(test.kernel_detail),
  ];
  const facts = [
    ["Message", test.message],
    ["Location", code(test.location)],
    ["Poisoned by", code(test.poisoned_by?.join(" and "))],
    ["Alone", test.poisoned_by && "It passes in a process of its own."],
    ["Kernel", kernel],
    ["Signal", test.signal],
    ["Parameters", code(test.parameters)],
    ["Target", test.target.name],
    ["Shard", test.shard],
    ["Worker", test.worker],
    ["Start time", moment(test.started, LONG_DATE)],
    ["Run time", duration(test.seconds)],
    ["Reproduce", code(test.reproduce)],
    ...(test.properties ?? []).map(({ name, value }) => [name, value]),
  ];
  const known = facts.filter(([, value]) => value != null && value !== "");
  return text("section.card", text("dl", known.map(([name, value]) => [text("dt", name), text("dd", value)])));
}

function attemptsCard(attempts) {
  const entry = (attempt, index) => {
    const name = attempt.traced ? "Traced run" : `Attempt ${index + 1}`;
    const took = text("span.quiet", duration(attempt.seconds));
    const summary = text("summary", name, " ", statusLabel(attempt.status), " ", took);
    return text("details", summary, outputBlock(attempt.output));
  };
  return card("Attempts", attempts.map(entry));
}

function kernelsCard(kernels) {
  const total = kernels.reduce((sum, kernel) => sum + kernel.milliseconds, 0);
  const share = (kernel) => total > 0 && `${Math.round((100 * kernel.milliseconds) / total)}%`;
  const columns = [
    { title: "Kernel", kind: "tight.name", cell: (kernel) => kernel.name },
    { title: "Implementation", kind: "tight.name", cell: (kernel) => kernel.implementation },
    { title: "Problem", kind: "name", cell: (kernel) => kernel.problem },
    { title: "Calls", kind: "number", cell: (kernel) => grouped(kernel.calls) },
    { title: "Time (ms)", kind: "number", cell: (kernel) => kernel.milliseconds?.toFixed(3) },
    { title: "Share", kind: "number", cell: share },
  ];
  const slowestFirst = kernels.toSorted((a, b) => b.milliseconds - a.milliseconds);
  return card("Kernels", text("div.scroll", table(columns, slowestFirst)));
}

function attachmentsCard(attachments) {
  const entry = ({ name, bytes, text: content, base64 }) => {
    if (bytes == null) return notice(`${name} is missing.`);
    if (bytes > 0 && content == null && base64 == null) return notice(`${name} is too large: ${counted(bytes, "byte")}.`);
    const data = base64 != null ? `;base64,${base64}` : `,${encodeURIComponent(content ?? "")}`;
    const link = element("a.link", { href: `data:application/octet-stream${data}`, download: name }, name);
    const kind = base64 && name.match(/\.(png|jpe?g|gif)$/i)?.[1];
    const picture = kind && element("img", { src: `data:image/${kind}${data}`, alt: name, style: "max-width:100%" });
    return [text("p", link, text("span.quiet", ` ${counted(bytes, "byte")}`)), content && outputBlock(content), picture];
  };
  return card("Attached files", attachments.map(entry));
}

function caseDetail(test) {
  const close = element("button", { type: "button", onclick: () => byId("detail").close() }, "Close");
  return text(
    "div",
    text("div.row", statusLabel(test.status), element("h2.grow", { id: "detail-name" }, test.name), close),
    factList(test),
    card("Output", test.output == null ? notice("None was recorded.") : outputBlock(test.output)),
    test.python_stack && card("Python stack", outputBlock(test.python_stack)),
    test.backtrace && card("Backtrace", outputBlock(test.backtrace)),
    test.attachments && attachmentsCard(test.attachments),
    test.attempts && attemptsCard(test.attempts),
    test.kernels && kernelsCard(test.kernels),
  );
}
