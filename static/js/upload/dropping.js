// Files that the user drops or picks, each as { file, name } with its folders in the name.

export function onPicked(input, receive) {
  input.addEventListener("change", () => {
    const files = [...input.files];
    // So that picking the same files again is a change too.
    input.value = "";
    if (files.length) {
      receive(files.map((file) => ({ file, name: file.webkitRelativePath || file.name })));
    }
  });
}

export function onDropped(zone, receive) {
  zone.addEventListener("dragover", (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    event.stopPropagation();
    zone.classList.add("dropping");
  });
  zone.addEventListener("dragleave", () => zone.classList.remove("dropping"));
  zone.addEventListener("drop", async (event) => {
    event.preventDefault();
    event.stopPropagation();
    zone.classList.remove("dropping");
    // The items are gone after the first await, so all are opened before it.
    const items = [...event.dataTransfer.items].filter((item) => item.kind === "file");
    const found = (await Promise.all(items.map(readItem))).flat();
    if (found.length) receive(found);
  });
}

function readItem(item) {
  const entry = item.webkitGetAsEntry();
  if (entry?.isDirectory) return readEntry(entry);
  const file = item.getAsFile();
  return { file, name: file.name };
}

/** What cannot be read comes back with no file, so that the receipt still names it. */
async function readEntry(entry) {
  const name = entry.fullPath.replace(/^\//, "");
  try {
    if (entry.isFile) return [{ name, file: await new Promise(entry.file.bind(entry)) }];
    const reader = entry.createReader();
    const found = [];
    // A reader gives a folder in batches, and then an empty one.
    for (;;) {
      const batch = await new Promise(reader.readEntries.bind(reader));
      if (!batch.length) return found.flat();
      found.push(...(await Promise.all(batch.map(readEntry))));
    }
  } catch {
    return [{ name, file: null }];
  }
}
