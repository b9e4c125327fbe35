// The page's state, its refresh loop and its keys.
import { call, list } from "./api.js";
import { ask, warnIfMoved } from "./dialog.js";
import { $, show } from "./dom.js";
import { filterOf, tasks, views } from "./list.js";
import { link, readRoute, route } from "./route.js";
import { detail } from "./task.js";

// Each holds the latest value that was read, and the error if the latest read failed.
const read = { about: {}, parked: {}, page: {}, task: {}, tree: {} };
let wholeTimeline = false;
let round, nextRound, toastEnd;

function draw() {
  const about = read.about.value;
  const fault = Object.values(read).find(({ error }) => error && !error.reason)?.error;
  const parked = read.parked.value?.tasks.length;
  document.title = `${parked ? `(${parked} parked) ` : ""}${route.task ? `${route.task} · ` : ""}Onceward console`;
  show($("#where"), about?.where);
  show($("#live"), fault ? "Not live" : about ? "Live" : "Connecting");
  $("#live").dataset.tone = fault ? "failed" : about ? "completed" : "";
  show($("#trouble"), fault?.message, fault && read.page.value && " What is shown may be out of date.");
  $("main").hidden = !about;
  $("#task").hidden = !route.task;
  if (!about) return;
  show($("#views"), views(about.states, read.parked.value));
  show($("#list"), tasks(read.page, read.task.value));
  show($("#task"), route.task && detail(read.task, read.tree.value, wholeTimeline));
  warnIfMoved(read.task.value);
}

// refresh reads all that is on the screen. It ends the round before it, whose answers may be for another view.
async function refresh() {
  clearTimeout(nextRound);
  round?.abort();
  const { signal } = round = new AbortController();
  const into = async (name, answer) => {
    // A fault leaves the last value on the screen. A refusal is an answer, and replaces it.
    const result = await answer.then((value) => ({ value }), (error) => ({ error, value: error.reason ? undefined : read[name].value }));
    if (signal.aborted) return;
    read[name] = result;
    draw();
    return result.value;
  };
  const readTask = async () => {
    const task = await into("task", call("show", { caller: route.caller, id: route.task }, signal));
    const inTree = task?.parentId || task?.links.length;
    await into("tree", inTree ? call("tree", { caller: task.caller, id: task.id }, signal) : Promise.resolve());
  };
  const parked = list({ parked: true }, signal);
  await Promise.all([
    into("about", call("about", {}, signal)),
    into("parked", parked),
    into("page", route.view === "parked" && !route.cursor ? parked : list(filterOf(route), signal)),
    route.task && readTask(),
  ]);
  // Reads cost money, so a hidden tab makes none.
  if (!signal.aborted) nextRound = setTimeout(() => document.hidden || refresh(), read.about.value?.refreshMs ?? 2000);
}

function navigate() {
  const before = route;
  readRoute();
  const otherTask = route.task !== before.task || route.caller !== before.caller;
  const row = $("#list [aria-current]");
  if (route.view !== before.view || route.cursor !== before.cursor) read.page = {};
  if (otherTask) {
    $("#dialog").close();
    [read.task, read.tree, wholeTimeline] = [{}, {}, false];
  }
  draw();
  if (otherTask && !document.activeElement.closest("#list")?.checkVisibility()) {
    (route.task ? $("#task") : row ?? $("#list")).focus();
  }
  refresh();
}

function toast(text) {
  show($("#toast"), text);
  clearTimeout(toastEnd);
  toastEnd = setTimeout(() => show($("#toast")), 3000 + 60 * text.length);
}

function move(by) {
  const rows = [...document.querySelectorAll("#list .row")];
  const at = rows.indexOf(document.activeElement.closest(".row") ?? $("#list [aria-current]"));
  const row = rows[at < 0 ? 0 : at + by];
  row?.focus();
  if (route.task) row?.click();
}

const keys = {
  "/": () => $("#query").select(),
  j: () => move(1),
  k: () => move(-1),
  Escape: () => { location.hash = link({ task: "", caller: "" }); },
};

addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || $("#dialog").open) return;
  if (event.target.matches("input")) {
    if (event.key === "Escape") event.target.blur();
  } else if (Object.hasOwn(keys, event.key)) {
    event.preventDefault();
    keys[event.key]();
  }
});

addEventListener("click", ({ target }) => {
  const { copy, verb } = target.dataset ?? {};
  if (copy) {
    navigator.clipboard.writeText(copy).then(() => toast("Copied."), () => toast("The browser does not allow copying."));
  } else if (verb) {
    ask(target.dataset, read.task.value, read.about.value.who, (text) => {
      toast(text);
      refresh();
    });
  } else if (target.id === "earlier") {
    wholeTimeline = true;
    draw();
  }
});

addEventListener("submit", (event) => {
  event.preventDefault();
  const form = event.target;
  const text = form.elements[0].value.trim();
  if (form.id === "search" && text) location.hash = link({ task: text, caller: "" });
  if (form.id === "caller") location.hash = link({ caller: text });
});

// The theme follows the system's, unless the operator has chosen the other one.
const root = document.documentElement;
root.dataset.theme = localStorage.getItem("theme") ?? "";
$("#theme").onclick = () => {
  const other = matchMedia("(prefers-color-scheme: dark)").matches ? "light" : "dark";
  root.dataset.theme = root.dataset.theme === other ? "" : other;
  localStorage.setItem("theme", root.dataset.theme);
};

addEventListener("hashchange", navigate);
document.addEventListener("visibilitychange", () => document.hidden || refresh());
navigate();
