// What a reload keeps. The browser holds only a random id and a scroll position. The search and the
// filters are text, so the daemon holds those under that id.

const STORED_KEY = "ygg-tab";

function read() {
  try {
    return JSON.parse(sessionStorage.getItem(STORED_KEY));
  } catch {
    return null;
  }
}

export const tab = read() ?? { id: Math.random().toString(36).slice(2), top: 0 };

addEventListener("pagehide", () => {
  try {
    sessionStorage.setItem(STORED_KEY, JSON.stringify(tab));
  } catch {
    // With storage switched off, a reload starts afresh.
  }
});
