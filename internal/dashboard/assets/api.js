// The node's HTTP interface. Paths are relative, so that the page works below a proxy's prefix.

export class NeedsToken extends Error {}

// The token lasts as long as the tab. It is no cookie, so no other site can make the browser send it.
export const hasToken = () => sessionStorage.getItem("token") !== null;
export const setToken = (token) => sessionStorage.setItem("token", token);

// A header is sent as bytes, one for each character.
const asBytes = (text) => String.fromCharCode(...new TextEncoder().encode(text));

async function request(method, path, signal) {
  const headers = hasToken() ? { Authorization: `Bearer ${asBytes(sessionStorage.getItem("token"))}` } : {};
  const response = await fetch(`v1/${path}`, { method, headers, signal });
  if (response.status === 401) throw new NeedsToken("the token is missing or wrong");
  const body = await response.json();
  if (!response.ok) throw new Error(body.error);
  return body;
}

// A frozen node must not leave its last good status on show.
const patience = 5000;

export const read = (path) => request("GET", path, AbortSignal.timeout(patience));
export const command = async (path) => (await request("POST", path)).result;

export const groupPath = (group) => `groups/${encodeURIComponent(group.name)}`;
export const listenerPath = (group, listener) => `${groupPath(group)}/listeners/${encodeURIComponent(listener.name)}`;
