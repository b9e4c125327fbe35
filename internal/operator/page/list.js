// The views, and the tasks of the chosen one.
import { h } from "./dom.js";
import { ago, badge, doing, empty, same, tone, words } from "./parts.js";
import { link, route, taskLink } from "./route.js";

export const filterOf = ({ view, cursor }) => view === "parked" ? { parked: true, cursor } : { state: view, cursor };

const title = (view) => view ? words(view) : "All tasks";

export function views(states, parked) {
  const item = (view, count) => h("a", {
    href: link({ view, cursor: "" }), "data-key": view || "all", "aria-current": view === (route.view ?? "") && "page",
  }, h("span.dot", { "data-tone": view }), title(view), count && h("span.count", count));
  return [
    item(""),
    item("parked", parked?.tasks.length > 0 && `${parked.tasks.length}${parked.next ? "+" : ""}`),
    h("h2", "By state"),
    states.map((state) => item(state)),
    h("p.keys", h("kbd", "j"), h("kbd", "k"), " move ", h("kbd", "Esc"), " close"),
  ];
}

export function tasks({ value: page, error }, open) {
  return [
    h("header", h("h2", title(route.view)), h("span.quiet", route.view === "parked" ? "Waiting for a person" : "Latest change first")),
    page ? rows(page, open) : error ? empty("The tasks cannot be listed", error.message) : empty("Loading…"),
    h("footer",
      route.cursor && h("a.button", { href: link({ cursor: "" }), "data-key": "first" }, "First page"),
      page?.next && h("a.button", { href: link({ cursor: page.next }), "data-key": "next" }, "Next page")),
  ];
}

function rows(page, open) {
  if (page.tasks.length) return h("ul", page.tasks.map((task) => row(task, same(task, open))));
  if (page.next || route.cursor) return empty("No tasks on this page");
  if (route.view === "parked") return empty("Nothing is parked", "Work that cannot finish safely waits here for a person.");
  if (route.view) return empty(`No task is ${route.view}`);
  return empty("No tasks yet", "Send one, and it appears here.");
}

const row = (task, current) => h("li", { "data-key": JSON.stringify([task.caller, task.id]) },
  h("a.row", { href: taskLink(task), "aria-current": current && "true" },
    h("code.id", { title: task.id }, task.id),
    badge(tone(task)),
    h("span.about", h("span", task.caller), task.parentId && h("span", "child"), task.doing && h("span", doing(task))),
    ago(task.parked?.since ?? task.updatedAt)));
