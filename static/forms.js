// For every guarded form: what is typed is kept until it has been acted on, and a refusal is shown beside its form.

const KEEP_MS = 7 * 24 * 3600 * 1000;
const RESEND_MS = 5000;
const PREFIX = `draft ${document.querySelector("meta[name=user]").content} `;
const TOKEN = "[name=csrfmiddlewaretoken]";
const sentAt = new Map();

const isGuarded = (form) => Boolean(form?.elements.guard);
const isChoice = (field) => field.matches("[type=checkbox], [type=radio]");
const nameOf = (field) => (isChoice(field) ? `${field.name}=${field.value}` : field.name);
const property = (field) => (isChoice(field) ? "checked" : "value");
const firstValue = (field) =>
  field.options ? (field.querySelector("[selected]") ?? field.options[0])?.value : isChoice(field) ? field.defaultChecked : field.defaultValue;
const topOf = (form) => form.querySelector(".body") ?? form;
const fieldsOf = (form) =>
  [...form.querySelectorAll(":is(input, textarea, select)[name]:enabled")].filter(
    // A choice of rows in a list is not worth keeping, and is risky to bring back.
    (field) => !field.matches("[type=hidden], [type=password], [type=file], #changelist-form *"),
  );

function keyOf(form) {
  const target = form.getAttribute("action") || location.search;
  return `${PREFIX}${location.pathname} ${target} ${fieldsOf(form)[0]?.name}`;
}

function remember({ target: { form }, target }) {
  if (!isGuarded(form) || !fieldsOf(form).includes(target)) return;
  // Only the fields that were touched, so that bringing them back can't undo someone's edit of another.
  const { values = {} } = JSON.parse(localStorage.getItem(keyOf(form))) ?? {};
  for (const field of fieldsOf(form)) if (field.name === target.name) values[nameOf(field)] = field[property(field)];
  localStorage.setItem(keyOf(form), JSON.stringify({ values, at: Date.now() }));
}

function restore(form) {
  const { values = {} } = JSON.parse(localStorage.getItem(keyOf(form))) ?? {};
  // On a slow connection a person can type before this file has come, and that is newer than any draft.
  const untouched = fieldsOf(form).filter((field) => field[property(field)] === firstValue(field));
  const changed = untouched.filter((field) => (values[nameOf(field)] ?? field[property(field)]) !== field[property(field)]);
  if (!changed.length) return;
  for (const field of changed) {
    field[property(field)] = values[nameOf(field)];
    field.closest("details")?.setAttribute("open", "");
  }
  const note = Object.assign(document.createElement("p"), { className: "helptext draft", textContent: "What you typed here earlier has not been sent. " });
  const discard = Object.assign(document.createElement("button"), { type: "button", className: "link", textContent: "Discard it" });
  discard.addEventListener("click", () => {
    localStorage.removeItem(keyOf(form));
    form.reset();
    note.remove();
  });
  note.append(discard);
  topOf(form).prepend(note);
}

function forget(isDone) {
  for (const key of Object.keys(localStorage)) {
    if (key.startsWith("draft ") && isDone(key, JSON.parse(localStorage.getItem(key)))) localStorage.removeItem(key);
  }
}

function send(event) {
  const form = event.target;
  if (form.matches(".account")) forget((key) => key.startsWith(PREFIX)); // Signing out.
  if (!isGuarded(form)) return;
  // The server would act once anyway, but the browser would drop the first answer, which may hold a secret.
  if (Date.now() - sentAt.get(form) < RESEND_MS) return event.preventDefault();
  sentAt.set(form, Date.now());
  sessionStorage.setItem("sent", keyOf(form));
  history.replaceState({ ...history.state, token: form.querySelector(TOKEN).value }, "");
}

function showRefusal(form) {
  const invalid = document.querySelector("[aria-invalid=true]");
  const alerts = [...document.querySelectorAll("[role=alert]")];
  if (form && !invalid) topOf(form).prepend(...alerts);
  invalid?.closest("details")?.setAttribute("open", "");
  invalid?.focus({ preventScroll: true });
  (invalid?.parentElement.querySelector(".errorlist") ?? invalid ?? (form && alerts[0]))?.scrollIntoView({ block: "center" });
}

const sent = sessionStorage.getItem("sent");
const hasActed = document.body.classList.contains("after-action");
const forms = [...document.forms].filter(isGuarded);
sessionStorage.removeItem("sent");
forget((key, draft) => (hasActed && key === sent) || Date.now() - draft.at > KEEP_MS);
forms.forEach(restore);
// Going back may fetch the page anew. The server knows a form that is sent again by the token that it first had.
if (history.state?.token) for (const field of document.querySelectorAll(TOKEN)) field.value = history.state.token;
if (!hasActed) showRefusal(forms.find((form) => keyOf(form) === sent));
document.addEventListener("input", remember);
document.addEventListener("submit", send);
addEventListener("pageshow", () => sentAt.clear());
// Otherwise each live update would make the buttons wait again.
addEventListener("animationend", () => document.body.classList.remove("after-action"));
