import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { Lexer, Marked } from 'marked';
import type { Token } from 'marked';
import { CHECKOUT, readFromCheckout } from './places';

export const PAGES = [
  'README.md',
  ...readdirSync(join(CHECKOUT, 'docs'))
    .filter((file) => file.endsWith('.md'))
    .map((file) => `docs/${file}`),
];

export interface Sample {
  /** The page, and the sample's place among those of its language there. It serves as a file name. */
  readonly name: string;
  readonly text: string;
}

/** Every piece of a page, nested ones too. */
export function tokensOf(page: string): Token[] {
  const tokens: Token[] = [];
  void new Marked().walkTokens(Lexer.lex(readFromCheckout(page)), (token) => void tokens.push(token));
  return tokens;
}

/** The manual's code blocks in one language, from the README's first on. */
export function samplesIn(language: string): Sample[] {
  return PAGES.flatMap((page) =>
    tokensOf(page)
      .flatMap((token) => (token.type === 'code' && token.lang === language ? [token.text as string] : []))
      .map((text, index) => ({ name: `${page.replace('.md', '')}-${index + 1}`, text })),
  );
}
