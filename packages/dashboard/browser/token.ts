/** Two dashboards on one origin each have a token. */
const KEY = `spillway.token ${location.pathname.replace(/\/$/, '')}`;

/** The token is kept for this tab alone, and survives a reload. */
export function savedToken(): string | null {
  return sessionStorage.getItem(KEY);
}

export function saveToken(token: string): void {
  // Anything else cannot be the token, and fetch would refuse to send it.
  sessionStorage.setItem(KEY, token.trim().replace(/[^!-~]/g, '?'));
}

export function forgetToken(): void {
  sessionStorage.removeItem(KEY);
}

/** Moves a token out of the address bar, and so out of the tab's history. */
export function takeTokenFromAddress(): void {
  const token = new URLSearchParams(location.hash.slice(1)).get('token');
  if (token === null) return;
  history.replaceState(null, '', location.href.split('#')[0]);
  // No token holds a space: it was a plus that nobody escaped.
  saveToken(token.replaceAll(' ', '+'));
}
