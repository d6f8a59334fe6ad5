// Turns a selection or a file into attachments. As part of the prompt, an `@name` in the code would attach that file.
import path from "node:path";
import * as vscode from "vscode";
import type { File as Attachment } from "../../../web/src/protocol";

const MOST_BYTES = 10_000_000;

/** With nothing selected, the cursor's line. */
export function selected(editor: vscode.TextEditor | undefined): Attachment[] {
  if (!editor) throw new Error("Select some text in an editor first.");
  const { document } = editor;
  const ranges = editor.selections.filter((range) => !range.isEmpty).sort((a, b) => a.start.compareTo(b.start));
  return (ranges.length ? ranges : [document.lineAt(editor.selection.active).range]).map((range) => {
    const first = range.start.line + 1;
    const last = Math.max(first, range.end.line + (range.end.character ? 1 : 0));
    return ofText(document, document.getText(range), first === last ? `${first}` : `${first}-${last}`);
  });
}

export async function whole(uri: vscode.Uri): Promise<Attachment> {
  const name = path.posix.basename(uri.path);
  if (uri.scheme === "file") {
    const { type, size } = await vscode.workspace.fs.stat(uri);
    if (!(type & vscode.FileType.File)) throw new Error(`${name} is not a file. Choose the files in it.`);
    checkSize(name, size);
  }
  if (/\.(png|jpe?g|gif|webp|bmp|tiff?|pdf)$/i.test(name)) return attachment(name, await vscode.workspace.fs.readFile(uri));
  const document = await vscode.workspace.openTextDocument(uri).then(undefined, () => {
    throw new Error(`${name} cannot be read as text, and is not a picture or a PDF.`);
  });
  return ofText(document, document.getText());
}

function ofText({ uri, isDirty }: vscode.TextDocument, text: string, lines?: string): Attachment {
  const part = lines ? `:${lines}` : "";
  const where = uri.scheme === "file" ? uri.fsPath : `${uri.path} (in the editor, not on disk)`;
  const heading = `${where}${part}${isDirty ? ", with unsaved changes" : ""}`;
  return attachment(path.posix.basename(uri.path) + part, Buffer.from(`${heading}\n${text}`));
}

function attachment(name: string, data: Uint8Array): Attachment {
  checkSize(name, data.length);
  return { name, data: Buffer.from(data).toString("base64") };
}

function checkSize(name: string, bytes: number): void {
  if (bytes > MOST_BYTES) throw new Error(`${name} is over ${MOST_BYTES / 1e6} MB. Send a part, or name it in your message.`);
}
