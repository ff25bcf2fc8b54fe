"use strict";
// Answers are {item's position: class's position}. They live in this browser until downloaded.
const given = JSON.parse(document.getElementById("answering").textContent);
const cards = [...document.querySelectorAll("[data-item]")];
const [chooser, progress] = ["chooser", "progress"].map((id) => document.getElementById(id));
let answers = {};
let current = cards[0];
let stored = true;

function load() {
  try {
    if (stored) answers = JSON.parse(localStorage.getItem(given.key)) ?? {};
  } catch {
    stored = false;
  }
}

function show() {
  for (const card of cards) {
    const label = answers[card.dataset.item];
    card.classList.toggle("current", card === current);
    card.classList.toggle("answered", label !== undefined);
    card.querySelector("output").textContent =
      label === undefined ? "" : `Your answer: ${chooser.options[label].text}`;
  }
  const count = Object.keys(given.ids).filter((item) => item in answers).length;
  progress.textContent =
    `${count} of ${Object.keys(given.ids).length} answered` +
    (stored ? "" : ". This browser cannot keep them: download before you leave.");
}

function go(card) {
  current = card ?? current;
  current.focus({ preventScroll: true });
  current.scrollIntoView({ block: "nearest" });
  show();
}

function move(step) {
  go(cards[cards.indexOf(current) + step]);
}

function answer(label) {
  load(); // another tab may have answered meanwhile
  if (label === undefined) delete answers[current.dataset.item];
  else answers[current.dataset.item] = label;
  try {
    localStorage.setItem(given.key, JSON.stringify(answers));
  } catch {
    stored = false;
  }
  move(label === undefined ? 0 : 1);
}

function download() {
  load();
  const fresh = Object.entries(answers).filter(([item]) => item in given.ids);
  const rows = [...given.earlier, ...fresh.map(([item, label]) => [given.ids[item], label])];
  const quoted = (text) => `"${text.replaceAll('"', '""')}"`;
  const lines = rows.map(([id, label]) => `${quoted(id)},${quoted(given.classes[label])}\r\n`);
  const file = new Blob([`\ufeff${given.unit},label\r\n`, ...lines], { type: "text/csv" });
  const link = { href: URL.createObjectURL(file), download: "reviewed.csv" };
  Object.assign(document.createElement("a"), link).click();
}

const KEYS = {
  ArrowRight: () => move(1),
  ArrowLeft: () => move(-1),
  j: () => move(1),
  k: () => move(-1),
  Backspace: () => answer(undefined),
  Delete: () => answer(undefined),
  "/": () => chooser.focus(),
  d: download,
};
for (const button of document.querySelectorAll("[data-label]")) {
  const label = Number(button.dataset.label);
  button.onclick = KEYS[(label + 1) % 10] = () => answer(label);
}
document.getElementById("reviewing").addEventListener("keydown", (event) => {
  const choose = event.key === "Enter" ? () => answer(chooser.selectedIndex) : null;
  const action = event.target === chooser ? choose : KEYS[event.key];
  if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  action();
});
for (const card of cards) {
  card.onfocus = () => {
    current = card;
    show();
  };
}
for (const link of document.querySelectorAll("[data-start]")) {
  link.onclick = (event) => {
    event.preventDefault();
    const own = [...document.querySelectorAll(`${link.hash} [data-item]`)];
    go(own.find((card) => !(card.dataset.item in answers)) ?? own[0]);
  };
}
document.getElementById("choose").onclick = () => answer(chooser.selectedIndex);
document.getElementById("clear").onclick = () => answer(undefined);
document.getElementById("download").onclick = download;
document.getElementById("toolbar").hidden = false;
load();
show();
