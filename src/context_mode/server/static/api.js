/* Calls the server, with the token that this tab was given. */

const PRINTABLE_ASCII = /^[!-~]+$/;

export class ServerError extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

export const token = () => sessionStorage.getItem("token");

export function setToken(text) {
  sessionStorage.setItem("token", text.trim());
}

export async function call(path, method = "GET", body = undefined) {
  const headers = {};
  // No server's token has other characters, and fetch would refuse to send them.
  if (PRINTABLE_ASCII.test(token() ?? "")) headers["X-Context-Mode-Token"] = token();
  let response;
  try {
    response = await fetch(path, { method, headers, body: JSON.stringify(body) });
  } catch {
    throw new ServerError("the server can't be reached", null);
  }
  if (response.status === 204) return null;
  if (response.ok) return response.json();
  // A gateway in front of the server may answer with a page of its own.
  const content = await response.json().catch(() => null);
  const cause = content?.error?.message ?? `the server answered ${response.status}`;
  throw new ServerError(cause, response.status);
}
