import { address } from "./api.js";
import { html, replace } from "./dom.js";
import { icon } from "./icons.js";

// A header carries bytes, and the config's token is UTF-8.
function asBytes(text) {
  return String.fromCharCode(...new TextEncoder().encode(text));
}

// Trades the token for a cookie that scripts cannot read. Gives what went wrong, or nothing.
async function openSession(token) {
  try {
    const headers = { Authorization: `Bearer ${asBytes(token)}` };
    const reply = await fetch(address("session"), { method: "POST", headers });
    if (reply.status === 401) {
      return "That is not the token.";
    }
    return reply.ok ? "" : `Saccade refused: ${(await reply.json()).error}.`;
  } catch {
    return "Saccade does not answer.";
  }
}

export function closeSession() {
  return fetch(address("session"), { method: "DELETE" });
}

export function showSignIn(root, onSignedIn) {
  const input = html("input", {
    type: "password",
    required: true,
    autocomplete: "current-password",
  });
  const problem = html("p.problem", { role: "alert" });
  const onsubmit = async (event) => {
    event.preventDefault();
    problem.textContent = await openSession(input.value.trim());
    if (problem.textContent) {
      input.select();
    } else {
      onSignedIn();
    }
  };
  replace(
    root,
    html(
      "form.sign-in.card",
      { onsubmit },
      icon("lock"),
      html("h1", "Sign in"),
      html(
        "p.muted",
        "Enter the ",
        html("code", "http.token"),
        " of this daemon's config. If it has none, the token is in the file ",
        html("code", "token"),
        " of the daemon's state folder, which its log names.",
      ),
      html("input", { hidden: true, autocomplete: "username", value: "saccade" }),
      html("label", "Token", input),
      problem,
      html("button.primary", "Sign in"),
    ),
  );
  input.focus();
}
