import { setImmediate } from 'node:timers/promises';
import { Composer, isScalar, Lexer, Parser } from 'yaml';
import type { CST, Document, ParsedNode, YAMLError } from 'yaml';
import type { Source } from './source';

/** Rules go six levels deep, and merge keys add a few. */
export const MAX_DEPTH = 64;

/** About 5 ms of parsing, after which the service gets a turn. */
const LEXEMES_PER_TURN = 5000;

/** A string, so that what it holds is passed over, or a comment. */
const JSON_COMMENT = /"(?:[^"\\\n]+|\\.)*"?|(\/\/.*|\/\*[^]*?(?:\*\/|$))/g;

/** Parses the one document of a file. JSON is read as the subset of YAML that it is. */
export async function parse(source: Source): Promise<ParsedNode> {
  const nul = source.text.indexOf('\0');
  if (nul !== -1) throw source.error(nul, 'holds a NUL character. Save it again, as UTF-8 text');

  const isJson = /\.jsonc?$/i.test(source.file);
  const text = isJson ? withoutComments(source.text) : source.text;
  // The library compares each key with all before it, so `Outline` finds duplicates instead.
  const composer = new Composer({
    schema: isJson ? 'json' : 'core',
    uniqueKeys: false,
    resolveKnownTags: false,
  });
  const documents = [...composer.compose(await tokensOf(text, source), true, text.length)];

  for (const { errors, warnings } of documents) {
    const fault = errors.at(0) ?? warnings.find(({ code }) => code === 'TAG_RESOLVE_FAILED');
    if (fault !== undefined) throw source.error(fault.pos[0], explain(fault, isJson));
  }
  const [first, second] = documents.filter((document) => !isEmpty(document));
  if (first === undefined) throw source.error(0, 'is empty. To have no rules, write {}');
  if (second !== undefined) throw source.error(second.range[0], "holds a second document. Remove this '---'");
  return first.contents!;
}

/** Blanks them out, so that everything else keeps its line and column. */
function withoutComments(json: string): string {
  return json.replaceAll(
    JSON_COMMENT,
    (found, comment?: string) => comment?.replaceAll(/[^\n]/g, ' ') ?? found,
  );
}

async function tokensOf(text: string, source: Source): Promise<CST.Token[]> {
  const parser = new Parser();
  const tokens: CST.Token[] = [];
  let lexemes = 0;
  for (const lexeme of new Lexer().lex(text)) {
    for (const token of parser.next(lexeme)) {
      tokens.push(token);
      if (token.type === 'error') return tokens;
    }
    if (parser.stack.length > MAX_DEPTH) {
      throw source.error(parser.offset, `is nested more than ${MAX_DEPTH} levels deep. Check its brackets`);
    }
    if (++lexemes % LEXEMES_PER_TURN === 0) await setImmediate();
  }
  return [...tokens, ...parser.end()];
}

function isEmpty({ contents }: Document.Parsed): boolean {
  return contents === null || (isScalar(contents) && contents.source === '');
}

function explain({ code, message }: YAMLError, isJson: boolean): string {
  const cause = message.length > 200 ? `${message.slice(0, 200)}…` : message;
  if (code !== 'TAG_RESOLVE_FAILED') return `is not valid ${isJson ? 'JSON' : 'YAML'}: ${cause}`;
  return `${cause}. Put text in double quotes`;
}
