import type { JSHandle, Page } from "@playwright/test";

/** Texts by file name, as a drop from the desktop carries them. */
export function carried(page: Page, files: Record<string, string>): Promise<JSHandle<DataTransfer>> {
  return page.evaluateHandle((files) => {
    const transfer = new DataTransfer();
    for (const [name, text] of Object.entries(files)) transfer.items.add(new File([text], name));
    return transfer;
  }, files);
}
