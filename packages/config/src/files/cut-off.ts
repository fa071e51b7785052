/**
 * Whether a file looks like one whose writer stopped in the middle of a line. YAML has no closing bracket
 * to miss, and `limit: 10` is a valid start of `limit: 1000`, so the only evidence is the last good text:
 * that ended in a line break and went further, and this stops on a line that it does not have.
 */
export function looksCutOff(text: string, lastGood: string): boolean {
  if (!lastGood.endsWith('\n')) return false;
  const lines = text.split('\n');
  const goodLines = lastGood.trimEnd().split('\n');
  const last = lines.at(-1)!.trimEnd();
  if (last === '' || /[}\]]$/.test(last)) return false;
  if (lastGood.startsWith(text))
    return !/^\s*(#|$)/.test(goodLines[lines.length - 1]?.slice(last.length) ?? '');
  return lines.length < goodLines.length && !goodLines.some((line) => line.trimEnd() === last);
}

/**
 * Whether a file's writer may only be pausing, though the text so far is valid: it has been seen to add to the
 * file in pieces, and has not yet written as many lines as the last good text had.
 */
export function looksUnfinished(text: string, seenBefore: string, lastGood: string): boolean {
  const hasGrown = seenBefore !== '' && text.length > seenBefore.length && text.startsWith(seenBefore);
  return hasGrown && text.trimEnd().split('\n').length < lastGood.trimEnd().split('\n').length;
}
