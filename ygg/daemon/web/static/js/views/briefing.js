// Around the brief: why each line is in it, what did not fit, the hand-overs, and the week's counts.

import { h } from "../dom.js";
import { count, number, when } from "../format.js";
import { badge, group, terms, words } from "../widgets.js";

const REASONS = {
  pinned: "Pinned",
  global: "A rule for every project",
  convention: "A rule of this project",
  status: "The current status",
  follow_up: "An open follow-up",
  ranked: "There was room left",
};
const CAUSES = {
  no_room: "No room",
  follow_up_cap: "Too many follow-ups",
  bootstrap_limit: "Over bootstrap_limit",
};
const WEEK = {
  briefs: "Briefs",
  recalled: "Shown beside prompts",
  fixes: "Fixes shown",
  file_notes: "Notes on files",
  nudges: "Nudges to save",
  saved: "Memories saved",
};

export function thisWeek(week) {
  const followed = week.saves_after_nudges;
  const figure = ([name, label]) =>
    h(
      "div",
      {},
      h("dt", {}, label, name === "nudges" && followed > 0 && `, ${number(followed)} followed`),
      h("dd", {}, number(week[name])),
    );
  return group("The last seven days", h("dl.card.figures", {}, Object.entries(WEEK).map(figure)));
}

export function reasons({ entries, left_out, left_out_count, rules_left_out, budget }) {
  const lines = (listed, reason) =>
    h(
      "ul.card.lines",
      {},
      listed.map((each) => line(each, reason(each))),
    );
  const rules = rules_left_out ? `, among them ${count(rules_left_out, "standing rule")}` : "";
  const advice =
    `${left_out_count} left out${rules}. The brief has ${count(budget, "token")}; ` +
    "`ygg config set brief_tokens N` changes that.";
  return [
    entries.length > 0 &&
      group(
        "Why each line is there",
        lines(entries, ({ why }) => REASONS[why]),
      ),
    left_out.length > 0 &&
      group(
        "What did not fit",
        h("p.hint", {}, words(advice)),
        lines(left_out, ({ cause }) => CAUSES[cause]),
      ),
  ];
}

function line({ id, content, tokens, file_marks }, reason) {
  return h(
    "li",
    {},
    h("strong", {}, reason),
    h("a.text", { href: `#/memories/${id}`, dir: "auto" }, content),
    [...new Set(Object.values(file_marks))].map((mark) => badge(`file ${mark}`, "warn")),
    h("span", {}, count(tokens, "token")),
  );
}

export const handoverList = (handovers) => group("Hand-overs", handovers.map(handover));

function handover(left) {
  const { host, machine, branch, at, todos, files, more_files, failed_command, error } = left;
  const edited = files.join(", ") + (more_files ? ` and ${number(more_files)} more` : "");
  const failure = [
    h("code", {}, failed_command),
    " ",
    error,
    " ",
    left.passed_later && badge("passed later", "good"),
  ];
  return h(
    "div.card.padded.context",
    {},
    h(
      "header",
      {},
      h("h3", {}, `${host} on ${machine}`),
      h("span.hint", {}, branch && `${branch} · `, when(at)),
    ),
    terms([
      ["Task", left.task],
      ["Last asked", left.latest],
      ["Last answer", left.answer],
      ["Still to do", todos.length && todos.map((todo) => h("div", {}, todo))],
      ["Edited", edited],
      ["Failed", failed_command && failure],
    ]),
  );
}
