// The page's half of panel.py. It keeps nothing but what is still on its way to the server.
// Text from a user is only ever set as text here; the server's HTML escapes it.
window.gaussmarker = (() => {
  const TICK_MS = 150, TYPING_MS = 400, RETRY_MS = 3000, PATIENCE_MS = 120000;
  const panels = {};
  const digits = [...crypto.getRandomValues(new Uint8Array(16))];
  const ownVisit = digits.map(byte => byte.toString(16).padStart(2, "0")).join("");
  const named = name => new URLSearchParams(location.search).get(name) ?? "";
  const namesVisit = () => /^[0-9a-f]{32}$/.test(named("visit"));
  const isSame = (one, other) => JSON.stringify(one) === JSON.stringify(other);
  const stateOf = field => (field.type === "checkbox" ? "checked" : "value");
  const create = (tag, properties) => Object.assign(document.createElement(tag), properties);

  // Changes the address. What was drawn for another address leaves the screen at once.
  function go(changes) {
    const query = new URLSearchParams(location.search);
    for (const [name, value] of Object.entries(changes)) query.set(name, value);
    history.replaceState(null, "", `?${query}`);
    for (const panel of Object.values(panels)) {
      if (panel.drawnFor !== panel.url) panel.blank();
    }
  }

  // Resolves to the server's JSON, or rejects with the real cause as a sentence.
  function call(url, body, onProgress) {
    const request = new XMLHttpRequest();
    return new Promise((resolve, reject) => {
      request.upload.onprogress = onProgress;
      request.ontimeout = () => reject({ cause: "The server does not answer; check that it is not stuck." });
      request.onerror = () => reject({ cause: "The server cannot be reached; check your connection, and that it is running." });
      request.onload = () => {
        const type = request.getResponseHeader("Content-Type") ?? "";
        if (request.status === 200 && type.includes("json")) return resolve(JSON.parse(request.response));
        const cause = type.startsWith("text/plain") ? request.response : `The server, or a proxy before it, answered ${request.status}.`;
        reject({ cause, seconds: request.status === 429 && Number(request.getResponseHeader("Retry-After")) });
      };
      request.open(body ? "POST" : "GET", url);
      request.timeout = body ? 0 : PATIENCE_MS;
      request.send(body);
    });
  }

  function form(fields, files = []) {
    const body = new FormData();
    body.set("fields", JSON.stringify(fields));
    for (const file of files) body.append("files", file);
    return body;
  }

  function few(names) {
    return names.length > 2 ? `${names[0]} and ${names.length - 1} more` : names.join(" and ");
  }

  class Panel {
    saved = {}; // The fields' values on the server.
    edits = {}; // Those that it has yet to be told of.
    widgets = {}; // The values that Gradio's widgets were last known to show.
    unsent = []; // Uploads and presses of buttons, which go one at a time and in order.
    refusals = new Map(); // By cause, the files that were refused for it.
    syncing = Promise.resolve();
    due = 0;

    constructor(element, trigger, settings) {
      Object.assign(this, settings, { element, trigger });
      if (!this.isPublic && !namesVisit()) go({ visit: (localStorage.visit ??= ownVisit) });
      element.addEventListener("input", ({ target }) => {
        if (target.dataset.address) go({ [target.dataset.address]: target.value });
        else this.edit(target.name, target[stateOf(target)]);
      });
      element.addEventListener("click", ({ target, detail: clicks }) => {
        const { action, key, ask } = target.closest("button")?.dataset ?? {};
        if (action && clicks < 2 && (!ask || confirm(ask))) this.press(action, key);
      });
      setInterval(() => this.tick(), TICK_MS);
    }

    get values() { return { ...this.saved, ...this.edits }; }
    get folder() { return `results/${this.name}/${namesVisit() ? named("visit") : ownVisit}`; }
    get url() { return `${this.folder}?audit=${this.showsAudit ? encodeURIComponent(named("audit")) : ""}`; }
    part(name) { return this.element.querySelector(`.${name}`); }

    // Fills one of the panel's own banners with a paragraph for each line, or hides it.
    say(banner, ...lines) {
      this.part(banner).hidden = !lines.length;
      this.part(`${banner} .lines`).replaceChildren(...lines.map(line => create("p", { textContent: line })));
    }

    tick() {
      this.sendNext();
      if (document.hidden || !this.element.offsetParent) {
        Object.assign(this, { stamp: "", due: 0 });
      } else if (Date.now() >= this.due && !this.isDrawing) {
        Object.assign(this, { isDrawing: true, due: Infinity });
        this.sync(() => this.draw().finally(() => (this.isDrawing = false)));
      }
    }

    // Saving and drawing take turns, so that an older state never lands on a newer one.
    sync(step) {
      this.syncing = this.syncing.then(step).catch(error => {
        this.say("offline", error.cause ?? String(error));
        this.due = Date.now() + RETRY_MS;
      });
    }

    // `first` is what a widget shows until it is changed.
    changed(name, value, first) {
      if (isSame(value, { [name]: first, ...this.widgets }[name])) return;
      this.widgets[name] = value;
      this.edit(name, value);
    }

    // Gradio leaves a widget alone if it is given `undefined`, so nothing that is being typed is lost.
    restored(name, first) {
      const value = this.values[name];
      if (isSame(value, { [name]: first, ...this.widgets }[name])) return undefined;
      return (this.widgets[name] = value);
    }

    edit(name, value) {
      this.edits[name] = value;
      if (!this.unsent.length) this.hush();
      if (this.drawnFor) this.due = Date.now() + TYPING_MS;
      this.sync(() => this.save());
    }

    async save() {
      const values = { ...this.edits };
      if (!Object.keys(values).length) return;
      await call(`${this.folder}/edit`, form({ values }));
      Object.assign(this.saved, values);
      for (const name in values) if (this.edits[name] === values[name]) delete this.edits[name];
    }

    async draw() {
      await this.save();
      const url = this.url, drawing = await call(`${url}&stamp=${this.stamp ?? ""}`);
      if (url !== this.url) return;
      Object.assign(this, { drawnFor: url, stamp: drawing.stamp, saved: drawing.values });
      this.due = Math.min(this.due, Date.now() + drawing.pause);
      this.say("offline");
      if (drawing.html !== null) this.show(drawing.html);
      for (const field of this.element.querySelectorAll("[data-first]")) {
        const value = this.values[field.name] ?? JSON.parse(field.dataset.first);
        if (field[stateOf(field)] !== value) field[stateOf(field)] = value;
      }
      this.trigger("edit");
    }

    // What has not changed stays in place, with its focus, its pictures and its opened details.
    show(html) {
      const list = this.part("list"), old = [...list.children];
      const wanted = [...create("template", { innerHTML: html }).content.children].map(node => {
        const index = old.findIndex(each => each.source === node.outerHTML);
        return index < 0 ? Object.assign(node, { source: node.outerHTML }) : old.splice(index, 1)[0];
      });
      for (const node of old) node.remove();
      wanted.forEach((node, index) => {
        if (node !== list.children[index]) list.insertBefore(node, list.children[index] ?? null);
      });
    }

    blank() {
      Object.assign(this, { stamp: "", due: 0, drawnFor: this.url });
      if (!this.isPublic) this.hush();
      this.show("");
    }

    hush() {
      this.refusals.clear();
      for (const banner of ["refused", "noted"]) this.say(banner);
    }

    press(action, key = "") {
      if (action === "clear") this.unsent = [];
      const isRepeated = this.unsent.some(each => each.action === action && each.key === key);
      if (!isRepeated) this.enqueue([{ action, key, files: [] }]);
    }

    take(files, { each, most, mb }) {
      const groups = each ? files.map(file => [file]) : [files];
      if (files.length) this.enqueue(groups.map(group => ({ action: "upload", files: group, most, mb })));
    }

    // Each request takes the values that are on screen now, whenever its turn comes.
    enqueue(requests) {
      if (!this.unsent.length) {
        this.hush();
        this.opensBatch = true;
      }
      this.unsent.push(...requests.map(each => ({ ...each, values: this.values, folder: this.folder })));
      this.tell(this.unsent[0].pause?.cause);
      this.sendNext();
    }

    tell(detail) {
      const names = this.unsent.flatMap(each => each.files.map(file => file.name));
      this.say("unsent", ...(names.length ? [`${few(names)}. ${detail ?? ""}`] : []));
      this.element.ariaBusy = this.unsent.some(each => !each.files.length);
    }

    async sendNext() {
      const request = this.unsent[0];
      if (!request || this.isSending || Date.now() < request.pause?.until) return;
      this.isSending = true;
      request.pause = null;
      await this.send(request).catch(error => this.refuse(request, error));
      if (!request.pause) this.unsent = this.unsent.filter(each => each !== request);
      Object.assign(this, { isSending: false, due: 0 });
      this.tell(this.unsent[0]?.pause?.cause);
    }

    async send({ action, key, values, files, most, mb, folder }) {
      if (files.length > most) throw { cause: `That is more than ${most} at once; send fewer.` };
      if (files.reduce((sum, file) => sum + file.size, 0) > mb * 1e6) throw { cause: `It is over ${mb} MB; save a smaller copy.` };
      await Promise.all(files.map(file => file.slice(0, 1).arrayBuffer())).catch(() => {
        throw { cause: "It is a folder, or has been moved or changed; choose the file again." };
      });
      await this.syncing;
      // A stranger's files never go to a visit that a link has named, which others could see.
      const isOwn = this.isPublic && files.length;
      const url = `${isOwn ? `results/${this.name}/${ownVisit}` : folder}/${action}`;
      const progress = ({ loaded, total }) => this.tell(`${Math.floor((100 * loaded) / total)}%`);
      const answer = await call(url, form({ key, values, opens_batch: this.opensBatch }, files), progress);
      this.opensBatch = false;
      if (isOwn) go({ visit: ownVisit });
      if (answer.note) this.say("noted", answer.note);
      if (answer.download) create("a", answer.download).click();
      if (answer.address) {
        go(answer.address);
        this.trigger("select");
      }
    }

    refuse(request, { cause, seconds }) {
      if (seconds && request.files.length) {
        const waiting = `${cause.split(";")[0]}, so they are sent in turn. Keep this page open.`;
        request.pause = { cause: waiting, until: Date.now() + 1000 * seconds };
        return;
      }
      // A button that was pressed during this upload would act without it.
      if (request.files.length) this.unsent = this.unsent.filter(each => each.files.length || each.action === "clear");
      this.refusals.set(cause, [...(this.refusals.get(cause) ?? []), ...request.files.map(file => file.name)]);
      this.say("refused", ...[...this.refusals].map(([why, names]) => (names.length ? `${few(names)}: ${why}` : why)));
      this.part("refused").scrollIntoView({ block: "nearest" });
    }
  }

  // A file that is chosen, or dropped or pasted anywhere, goes to the drop zone in view.
  for (const kind of ["change", "dragover", "drop", "paste"]) {
    document.addEventListener(kind, event => {
      const zone = [...document.querySelectorAll(".zone input")].find(each => each.offsetParent);
      const data = event.dataTransfer ?? event.clipboardData;
      if (!zone || !(data ? data.types.includes("Files") : event.target === zone)) return;
      event.preventDefault();
      panels[zone.dataset.panel].take([...(data ?? zone).files], zone.dataset);
      zone.value = "";
    });
  }
  addEventListener("beforeunload", event => {
    if (Object.values(panels).some(each => each.unsent.length || Object.keys(each.edits).length)) event.preventDefault();
  });

  return { Panel, panels, go, named };
})();
