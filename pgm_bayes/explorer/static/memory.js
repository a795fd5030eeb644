// The form's entries, kept in the tab's history. A browser gives that back after Back, a reload and
// a restored session. They are not in the address, so a link to the page tells nothing of them.

// Browsers refuse a page that writes to its history too often.
const PAUSE_MS = 120;

export class Memory {
  #isPausing = false;
  #waiting = null;

  constructor(formKey) {
    this.formKey = formKey;
  }

  get texts() {
    return history.state?.formKey === this.formKey ? history.state.texts : [];
  }

  keep(texts) {
    this.#waiting = texts;
    if (!this.#isPausing) this.#write();
  }

  #write() {
    const texts = this.#waiting;
    this.#waiting = null;
    this.#isPausing = texts !== null;
    if (texts === null) return;
    setTimeout(() => this.#write(), PAUSE_MS);
    try {
      history.replaceState({ formKey: this.formKey, texts }, "");
    } catch {
      // A preview in a sandbox has no history. The page works without one.
    }
  }
}
