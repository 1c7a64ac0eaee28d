import { svg } from "./dom.js";

const paths = {
  alert: "M12 4 21.5 20h-19zM12 10v4.5M12 17.3v.2",
  back: "M14.5 5.5 8 12l6.5 6.5",
  camera: "M5 6h9a2 2 0 0 1 2 2v8a2 2 0 0 1-2 2H5a2 2 0 0 1-2-2V8a2 2 0 0 1 2-2zM16 11l5-3v8l-5-3",
  chart: "M4 4v16h16M9 16v-5M13.5 16V7M18 16v-3",
  check: "M5 12.5 10 17.5 19 7",
  close: "M6 6l12 12M18 6 6 18",
  copy: "M9 9h11v11H9zM5 15H4V4h11v1",
  cross: "M12 3v5M12 16v5M4 12h15M15.5 8.5 19 12l-3.5 3.5",
  crowd: "M9 5a3 3 0 1 0 0 6 3 3 0 0 0 0-6zM3 20a6 6 0 0 1 12 0M16 5a3 3 0 0 1 0 6M17 14q4 1 4 6",
  download: "M12 4v11M7.5 11 12 15.5l4.5-4.5M5 20h14",
  edit: "M4 20l1-4.5L16 4.5 19.5 8l-11 11zM13.5 7l3.5 3.5",
  enter: "M13 4h7v16h-7M3 12h11M10.5 8.5 14 12l-3.5 3.5",
  expand: "M4 9V4h5M15 4h5v5M20 15v5h-5M9 20H4v-5",
  file: "M6 3h8l5 5v13H6zM14 3v5h5",
  filter: "M4 7h16M7 12h10M10 17h4",
  flip: "M4 8h15M15.5 4.5 19 8l-3.5 3.5M20 16H5M8.5 12.5 5 16l3.5 3.5",
  ground: "M8 6h8l5 13H3zM12 6v13M5.7 12h12.6",
  history: "M4.5 9A8 8 0 1 1 4 12.5M4 4v5h5M12 8v4.5l3 1.5",
  ignore: "M4 5h16v14H4zM4 13l8-8M8 19 20 7M16 19l4-4",
  line: "M7 17 17 7M5.5 16.5a2 2 0 1 0 0 4 2 2 0 0 0 0-4zM18.5 3.5a2 2 0 1 0 0 4 2 2 0 0 0 0-4z",
  lock: "M5 11h14v9H5zM8 11V8a4 4 0 0 1 8 0v3",
  play: "M8 5v14l11-7z",
  plus: "M12 5v14M5 12h14",
  pulse: "M3 12h4l3-7 4 14 3-7h4",
  search: "M10.5 4a6.5 6.5 0 1 0 0 13 6.5 6.5 0 0 0 0-13zM15.5 15.5 20 20",
  theme: "M12 3.5a8.5 8.5 0 1 0 0 17 8.5 8.5 0 0 0 0-17v17M12 8h7M12 12h8M12 16h7",
  trash: "M4 7h16M9 7V4h6v3M6.5 7l1 13h9l1-13",
  wall: "M4 4h6.5v6.5H4zM13.5 4H20v6.5h-6.5zM4 13.5h6.5V20H4zM13.5 13.5H20V20h-6.5z",
  zone: "M5 8l9-4 6 7-3 9-13-3z",
};

export function icon(name) {
  const attributes = { class: "icon", viewBox: "0 0 24 24", "aria-hidden": "true" };
  return svg("svg", attributes, svg("path", { d: paths[name] }));
}
