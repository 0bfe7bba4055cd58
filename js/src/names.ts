/** Truncation of column names and levels. */

import { group, range, sort } from "d3-array";

export function truncateEnd(text: string, characters: number): string {
  return text.length <= characters ? text : `${text.slice(0, Math.max(characters - 1, 1))}…`;
}

/** Replace the middle of `text` by an ellipsis if it exceeds `characters`. */
export function truncateMiddle(text: string, characters: number): string {
  if (text.length <= characters) return text;
  const tail = Math.floor(characters / 2);
  return truncateEnd(text, characters - tail) + text.slice(text.length - tail);
}

/** Pair each of the distinct `texts` with the indices at which others diverge from it. */
function findBranchIndices(texts: string[]): [text: string, indices: number[]][] {
  if (texts.length === 1) return [[texts[0], []]];
  let index = 0;
  while (texts.every((text) => text[index] === texts[0][index])) index++;
  const branches = [...group(texts, (text) => text[index]).values()];
  return branches.flatMap(findBranchIndices).map(([text, later]) => [text, [index, ...later]]);
}

function truncateAround(text: string, indices: number[], characters: number): string {
  const distance = (i: number) => Math.min(...indices.map((index) => Math.abs(i - index)));
  const count = Math.max(characters - indices.length, indices.length);
  const kept = new Set(sort(range(text.length), distance).slice(0, count));
  const letters = range(text.length).map((i) => (kept.has(i) ? text[i] : "…"));
  return letters.join("").replace(/…+/g, "…");
}

/** Abbreviate the `texts` that truncation would make equal, keeping their differences. */
export function truncateDistinct(texts: string[], characters: number): string[] {
  const alike = [...group(new Set(texts), (text) => truncateEnd(text, characters)).values()];
  const indices = new Map(alike.flatMap(findBranchIndices));
  return texts.map((text) => {
    const branchIndices = indices.get(text) ?? [];
    return branchIndices.length ? truncateAround(text, [0, ...branchIndices], characters) : text;
  });
}
