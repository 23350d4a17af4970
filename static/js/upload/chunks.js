// Sends a large file in chunks. The same file again goes on where it stopped.
import { sha256 } from "@noble/hashes/sha2.js";
import { bytesToHex } from "@noble/hashes/utils.js";
import { callWithRetries, config } from "../common/api.js";

const ENDS_BYTES = 2 ** 20;

/** Not crypto.subtle, which a phone on plain HTTP does not have. */
export async function hashOf(blob) {
  const hash = sha256.create();
  const reader = blob.stream().getReader();
  for (let part = await reader.read(); !part.done; part = await reader.read()) {
    hash.update(part.value);
  }
  return bytesToHex(hash.digest());
}

/** Resolves to the upload's id and URL. `meter` is told of each byte that it sends. */
export async function sendInChunks(file, meter) {
  const { name, size, lastModified } = file;
  const ends = new Blob([file.slice(0, ENDS_BYTES), file.slice(-ENDS_BYTES)]);
  const begin = { name, size, fingerprint: `${lastModified} ${await hashOf(ends)}` };
  const { id, url, received, chunk_bytes } = await callWithRetries(
    "POST",
    `${config.api}/uploads`,
    begin,
  );
  meter.start(`${received ? "Resuming" : "Uploading"} ${name}`, size, received);
  for (let offset = received; offset < size; offset += chunk_bytes) {
    const chunk = file.slice(offset, offset + chunk_bytes);
    await callWithRetries("PUT", `${url}?offset=${offset}`, chunk);
    meter.advance(chunk.size);
  }
  return { id, url };
}
