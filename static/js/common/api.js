import { byId } from "./dom.js";

export const config = JSON.parse(byId("config")?.textContent ?? "{}");

export const withQuery = (url, query) => `${url}?${new URLSearchParams(query)}`;

export class ApiError extends Error {
  constructor(status, { code, message, hint }) {
    super(`${message} ${hint}`);
    this.status = status;
    this.code = code;
  }
}

const UNREACHABLE = { message: "The server cannot be reached.", hint: "Check the connection." };

/** Call the API. A plain object goes as JSON; a FormData or a Blob as it is. */
export async function call(method, url, body, options) {
  const headers = { "X-CSRFToken": document.querySelector("[name=csrfmiddlewaretoken]").value };
  const isJson = body?.constructor === Object;
  if (isJson) headers["Content-Type"] = "application/json";
  let response;
  try {
    response = await fetch(url, {
      ...options,
      method,
      headers,
      body: isJson ? JSON.stringify(body) : body,
    });
  } catch {
    throw new ApiError(0, UNREACHABLE);
  }
  if (response.status === 401) {
    location.assign(withQuery("/sign-in", { next: location.pathname + location.search }));
  }
  if (response.ok) return response.status === 204 ? null : response.json();
  // A proxy in between answers with a page of its own.
  const reply = await response.json().catch(() => null);
  const fallback = { message: `The server answered ${response.status}.`, hint: "Try again." };
  throw new ApiError(response.status, reply?.error ?? fallback);
}

/** For calls that do no harm when repeated: ride out a short break in the connection. */
export async function callWithRetries(method, url, body) {
  for (const pauseMs of [500, 2000]) {
    try {
      return await call(method, url, body);
    } catch (error) {
      if (![0, 429, 502, 503, 504].includes(error.status)) throw error;
      await new Promise((resolve) => setTimeout(resolve, error.status === 429 ? 30_000 : pauseMs));
    }
  }
  return call(method, url, body);
}
