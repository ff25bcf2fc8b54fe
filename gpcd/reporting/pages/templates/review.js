"use strict";
// Each answer is one entry of this browser's storage, so that two tabs cannot overwrite each other.
// A slot names a target and an id. An entry has the class's name, or null, and the time it was given.
const given = JSON.parse(document.getElementById("answering").textContent);
const cards = [...document.querySelectorAll("[data-slot]")];
const element = (id) => document.getElementById(id);
const prefix = (key) => `gpcd ${key} `;
const own = prefix(given.keys[0]);
const final = new Map(given.earlier.map(([t, id, label]) => [JSON.stringify([t, id]), label]));
const entries = new Map();
const history = [];
let stored = true;

const slotOf = (card) => JSON.stringify(given.slots[card.dataset.slot]);
const classesOf = (card) => given.classes[given.slots[card.dataset.slot][0]];
const answerTo = (slot) => entries.get(slot)?.label ?? final.get(slot);
const waiting = () => [...entries].filter(([slot, e]) => !e.saved && (e.label ?? final.get(slot)) !== e.was);

function attempt(use) {
  try {
    return use();
  } catch {
    stored = false;
  }
}

function load() {
  // An earlier round's page may hold answers that never reached this round.
  for (const key of [...given.keys].reverse()) {
    for (const [name, text] of attempt(() => Object.entries(localStorage)) ?? []) {
      if (!name.startsWith(prefix(key))) continue;
      const [slot, entry] = [name.slice(prefix(key).length), JSON.parse(text)];
      const inherited = key !== given.keys[0];
      if (inherited && (!(JSON.parse(slot)[0] in given.classes) || entry.label === null)) continue;
      if (inherited && final.has(slot) && (entry.saved || entry.label === final.get(slot))) continue;
      if (entry.time < (entries.get(slot)?.time ?? 0)) continue;
      entries.set(slot, inherited ? { ...entry, saved: false, was: final.get(slot) } : entry);
    }
  }
}

function keep(slot, entry) {
  entries.set(slot, entry);
  attempt(() => localStorage.setItem(own + slot, JSON.stringify(entry)));
}

// Classes that are single digits are their own keys. Otherwise the keys count from 1.
function keysOf(classes) {
  const digits = classes.every((name) => /^\d$/.test(name));
  return classes.slice(0, 10).map((name, place) => [digits ? name : String((place + 1) % 10), name]);
}

let shownClasses;
function show() {
  for (const card of cards) {
    const label = answerTo(slotOf(card));
    card.classList.toggle("current", card === current);
    card.classList.toggle("answered", label !== undefined);
    card.querySelector("output").textContent = label === undefined ? "" : `Your answer: ${label}`;
  }
  if (shownClasses !== classesOf(current)) {
    shownClasses = classesOf(current);
    element("classes").replaceChildren(...keysOf(shownClasses).map(button));
    element("names").replaceChildren(...shownClasses.map((name) => new Option(name, name)));
  }
  const open = cards.filter((card) => !final.has(slotOf(card)));
  const count = open.filter((card) => answerTo(slotOf(card)) !== undefined).length;
  element("progress").textContent =
    `${count} of ${open.length} answered. ` +
    (waiting().length ? `${waiting().length} not yet downloaded.` : "Nothing waits to be downloaded.") +
    (stored ? "" : " This browser cannot keep them: download before you leave.");
}

function button([key, name]) {
  const made = document.createElement("button");
  made.append(Object.assign(document.createElement("kbd"), { textContent: key }), ` ${name}`);
  made.onclick = () => answer(name);
  return made;
}

function go(card) {
  current = card ?? current;
  current.closest("details")?.setAttribute("open", "");
  current.focus({ preventScroll: true });
  current.scrollIntoView({ block: "nearest" });
  attempt(() => sessionStorage.setItem(own, cards.indexOf(current)));
  show();
}

function inView(card) {
  const { top, bottom } = card.getBoundingClientRect();
  return bottom > element("toolbar").getBoundingClientRect().bottom && top < innerHeight;
}

function record(slot, label) {
  const before = entries.get(slot);
  const was = before ? (before.saved ? (before.label ?? final.get(slot)) : before.was) : final.get(slot);
  keep(slot, { label, was, time: Date.now(), saved: false });
}

function answer(label) {
  if (!inView(current)) return go(current); // nobody answers a card that they cannot see
  load();
  history.push([current, entries.get(slotOf(current))?.label ?? null]);
  record(slotOf(current), label);
  const next = cards[cards.indexOf(current) + 1];
  go(label === null || !next || final.has(slotOf(next)) ? current : next);
}

function undo() {
  if (!history.length) return;
  const [card, label] = history.pop();
  record(slotOf(card), label);
  go(card);
}

function choose() {
  const chooser = element("chooser");
  const typed = chooser.value.trim().toLowerCase();
  const exact = classesOf(current).filter((name) => name === chooser.value || name.toLowerCase() === typed);
  const found = exact.length ? exact : classesOf(current).filter((name) => name.toLowerCase().includes(typed));
  const name = found.includes(chooser.value) ? chooser.value : found.length === 1 && typed ? found[0] : null;
  if (name === null) {
    element("progress").textContent = `${found.length} classes match. Type one name.`;
    return;
  }
  chooser.value = "";
  current.scrollIntoView({ block: "nearest" });
  answer(name);
}

function download() {
  load();
  // As on our side, an apostrophe keeps a spreadsheet from running text.
  const risky = (text) => /^([\t\r]|\s*[=+\-@])/.test(text) && !/^([+-]?[\d.,]+([eE][+-]?\d+)?|[+-]+)$/.test(text);
  const cell = (text) => `"${risky(text) ? "'" : ""}${text.replaceAll('"', '""')}"`;
  const several = !("" in given.classes);
  const lines = [[given.unit, ...(several ? ["target"] : []), "label"].join()];
  for (const slot of new Set([...final.keys(), ...entries.keys()])) {
    const [[target, id], label] = [JSON.parse(slot), answerTo(slot)];
    if (label !== undefined) lines.push([id, ...(several ? [target] : []), label].map(cell).join());
  }
  const file = new Blob([`\ufeff${lines.join("\r\n")}\r\n`], { type: "text/csv" });
  const link = { href: URL.createObjectURL(file), download: "reviewed.csv" };
  Object.assign(document.createElement("a"), link).click();
  for (const [slot, entry] of entries) keep(slot, { ...entry, saved: true });
  show();
}

const move = (step) => go(cards[cards.indexOf(current) + step]);
const KEYS = {
  ArrowRight: () => move(1),
  ArrowLeft: () => move(-1),
  j: () => move(1),
  k: () => move(-1),
  Backspace: undo,
  Delete: () => answer(null),
  "/": () => element("chooser").focus(),
  d: download,
};
let current = cards[attempt(() => sessionStorage.getItem(own))] ?? cards[0];

element("reviewing").addEventListener("keydown", (event) => {
  const label = Object.fromEntries(keysOf(classesOf(current)))[event.key];
  const typing = { Enter: choose, Escape: () => go(current) };
  const pressed = label === undefined ? KEYS[event.key] : () => answer(label);
  const action = event.target === element("chooser") ? typing[event.key] : pressed;
  if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  if (!event.repeat || event.key.startsWith("Arrow")) action();
});
for (const card of cards) {
  card.onfocus = card.onclick = () => {
    current = card;
    attempt(() => sessionStorage.setItem(own, cards.indexOf(card)));
    show();
  };
}
for (const link of document.querySelectorAll("[data-start]")) {
  link.onclick = (event) => {
    event.preventDefault();
    const listed = [...document.querySelectorAll(`${link.hash} [data-slot]`)];
    go(listed.find((card) => answerTo(slotOf(card)) === undefined) ?? listed[0]);
  };
}
Object.assign(element("choose"), { onclick: choose });
Object.assign(element("undo"), { onclick: undo });
Object.assign(element("clear"), { onclick: () => answer(null) });
Object.assign(element("download"), { onclick: download });
addEventListener("storage", () => (load(), show()));
addEventListener("beforeunload", (event) => stored || !waiting().length || event.preventDefault());
element("toolbar").hidden = false;
load();
show();
