// Modal dialogs, which close with Escape, a click beside them, or a change of view.

import { causeOf } from "./api.js";
import { html, setText } from "./dom.js";

// `build` is given the function that closes the dialog, and gives its content.
export function openDialog(kind, label, build) {
  const close = () => dialog.close();
  const onclick = ({ target }) => target === dialog && close();
  const dialog = html(`dialog.card.${kind}`, { "aria-label": label, onclick }, build(close));
  const open = new AbortController();
  addEventListener("hashchange", close, { signal: open.signal });
  dialog.addEventListener("close", () => {
    open.abort();
    dialog.remove();
  });
  document.getElementById("view").append(dialog);
  dialog.showModal();
}

// Runs `work` if the user agrees. The dialog stays open to tell of a failure.
export function confirmThen({ title, text, action }, work) {
  openDialog("question", title, (close) => {
    const problem = html("p.problem", { role: "alert" });
    const onclick = async () => {
      agree.disabled = true;
      await work().then(close, (error) => setText(problem, causeOf(error)));
      agree.disabled = false;
    };
    const agree = html("button.danger", { onclick }, action);
    const buttons = html("div.row.ends", html("button", { onclick: close }, "Cancel"), agree);
    return html("div.panel", html("h2", title), html("p.muted", text), problem, buttons);
  });
}
