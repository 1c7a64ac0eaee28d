// The frame around the views: tabs, routes, the theme, and the state of the connection.

import { address, connection, getJson } from "./api.js";
import { showCamera } from "./camera.js";
import { showCameraForm } from "./camera-form.js";
import { showCharts } from "./charts/view.js";
import { html, rendered, replace } from "./dom.js";
import { showHistory } from "./history/view.js";
import { icon } from "./icons.js";
import { showPipeline } from "./pipeline.js";
import { closeSession, showSignIn } from "./sign-in.js";
import { showWall } from "./wall.js";
import { iconButton } from "./widgets.js";

const tabs = [
  { path: "/", title: "Cameras", symbol: "wall", show: showWall },
  { path: "/history", title: "History", symbol: "history", show: showHistory },
  { path: "/charts", title: "Charts", symbol: "chart", show: showCharts },
  { path: "/pipeline", title: "Pipeline", symbol: "pulse", show: showPipeline },
];
// These lie under the first tab.
const cameraViews = new Map([
  ["/camera", showCamera],
  ["/camera/settings", showCameraForm],
]);
const banners = {
  starting: "Saccade is starting: the model is loading.",
  unreachable: "Saccade does not answer. What you see may be out of date. Trying again…",
};

const root = document.getElementById("view");
const signOut = html("button.quiet", { hidden: true, onclick: leave }, "Sign out");
const showBanner = rendered(
  document.getElementById("banner"),
  (text) => text && html("p", icon("alert"), text),
);
let view = new AbortController();
let state = "";

function replaceView() {
  view.abort();
  view = new AbortController();
  scrollTo(0, 0);
  return view.signal;
}

function route() {
  const [path, query] = location.hash.slice(1).split(/\?(.*)/s);
  const parameters = new URLSearchParams(query);
  const tab = tabs.find((candidate) => candidate.path === path) ?? tabs[0];
  const name = cameraViews.has(path) && parameters.get("name");
  document.title = `${name || tab.title} – Saccade`;
  replace(
    document.getElementById("tabs"),
    tabs.map((each) => {
      const attributes = { href: `#${each.path}`, "aria-current": each === tab && "page" };
      return html("a", attributes, icon(each.symbol), each.title);
    }),
  );
  (cameraViews.get(path) ?? tab.show)(root, parameters, replaceView());
}

function enter(next) {
  const previous = state;
  state = next;
  document.body.dataset.connection = next;
  showBanner(banners[next] ?? "");
  if (next === "unauthorized" && previous !== next) {
    signOut.hidden = true;
    replaceView();
    showSignIn(root, () => {
      enter("");
      route();
    });
  } else if (next === "reachable" && previous !== next) {
    const show = (status) => (signOut.hidden = !status.token_required);
    getJson(address("status"), new AbortController().signal).then(show, () => {});
  }
}

function leave() {
  closeSession().then(
    () => enter("unauthorized"),
    () => enter("unreachable"),
  );
}

// Storage throws where the browser is told to keep nothing.
function withStorage(use) {
  try {
    return use(localStorage);
  } catch {
    return null;
  }
}

function setTheme(chosen) {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  document.documentElement.dataset.theme = chosen ?? system;
  withStorage((storage) =>
    chosen && chosen !== system ? storage.setItem("theme", chosen) : storage.removeItem("theme"),
  );
}

function switchTheme() {
  setTheme(document.documentElement.dataset.theme === "dark" ? "light" : "dark");
}

function restoreTheme() {
  setTheme(withStorage((storage) => storage.getItem("theme")));
}

restoreTheme();
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", restoreTheme);
replace(
  document.getElementById("tools"),
  signOut,
  iconButton("theme", "Light or dark", switchTheme),
);
for (const name of ["reachable", "starting", "unreachable", "unauthorized"]) {
  connection.addEventListener(name, () => enter(name));
}
history.scrollRestoration = "manual";
addEventListener("hashchange", () => {
  if (state !== "unauthorized") {
    route();
    root.focus({ preventScroll: true });
  }
});
route();
