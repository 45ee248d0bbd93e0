// Talking to the server. docs/serve.md describes its API.
const token = new URLSearchParams(location.search).get("token");
const GONE = "the server has stopped, or was started again under another address";
const urlOf = (path, parameters) => `${path}?${new URLSearchParams({ ...parameters, token })}`;

async function fetched(url, options) {
  const response = await fetch(url, options).catch(() => null);
  if (!response || response.status === 401) throw new Error(GONE);
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({ error: response.statusText }));
  throw Object.assign(new Error(error), { status: response.status });
}

const get = async (path, parameters) => (await fetched(urlOf(path, parameters))).json();

async function send(method, path, value, parameters) {
  const body = value instanceof Blob ? value : JSON.stringify(value ?? {});
  return (await fetched(urlOf(path, parameters), { method, body })).json();
}

const serverStore = {
  name: null,  // it is that of the review's file, since another server may come to have this address
  fileName: "decisions.review",
  revision: null,  // of the file, as this tab knows it

  async read() {
    const { decisions, revision } = await get("/api/review");
    this.revision = revision;
    return decisions;
  },

  async write(patches) {
    const { previous, revision } = await send("PATCH", "/api/review", patches);
    this.revision = previous === this.revision ? revision : null;  // or someone else wrote too
    pollSoon();  // the decision may have moved other hits
  },
};
