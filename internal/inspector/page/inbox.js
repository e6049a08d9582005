/** @import { OpenApproval } from "./types" */
import { get, post } from "./api.js";
import { approvalForm } from "./approval.js";
import { closeButton, modal } from "./dialog.js";
import { fill, h, named } from "./dom.js";
import { date, pager } from "./format.js";
import { inline } from "./value.js";
import { report } from "./work.js";

/** @param {OpenApproval} approval @param {() => unknown} answered */
function card(approval, answered) {
  const { id, graph, node, value, expires } = approval;
  return h(
    "article",
    "callout question interrupted",
    h(
      "div",
      {},
      h("h2", {}, named(node), " of ", named(graph), " asks"),
      inline(value),
      expires && h("small", {}, `It expires at ${date(expires)}.`),
    ),
    approvalForm(approval, (answer) => post("approve", { interrupt: id, ...answer }).then(answered)),
  );
}

/** Shows the approvals that are open to a user, also those of threads that they do not see. */
export function showInbox() {
  const list = h("div", "inbox");
  const load = (offset = 0) => draw(offset).catch(report);
  /** @param {number} offset */
  async function draw(offset) {
    const page = await get("approvals", { offset });
    const cards = page.approvals.map((approval) => card(approval, () => load(offset)));
    fill(list, ...cards, !page.total && h("p", "muted", "None is open to you."), pager(page, load));
  }
  modal("Approvals", list, h("footer", {}, closeButton(list)));
  load();
}
