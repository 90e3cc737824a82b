// Requests' cards, none of which ever takes another's place. One that has ended stays until cleared.

import { h, keyed, steady } from "../dom.js";
import { prepare } from "../markdown.js";
import { detailsOf, requestCard, requestKey } from "./card.js";

/** The gateway limits how many requests one person may have open. */
const AT_ONCE = 5;

export function requestStack(about, { linked = false } = {}) {
  const element = h("div.requests");
  const draw = keyed(element, requestKey, (request) => requestCard(request, about, { linked }));
  const details = new Map();
  let shown = [];

  /** Fetches what the cards of the `open` requests need, and how any other has ended. */
  async function load(open) {
    const wanted = steady(shown, open, requestKey).filter((request) => {
      const known = details.get(requestKey(request));
      return !known || (request.gone && !known.ending);
    });
    async function loadNext() {
      for (let request; (request = wanted.shift());) {
        if (request.kind === "question") await prepare(request.question);
        details.set(requestKey(request), await detailsOf(request));
      }
    }
    await Promise.all(Array.from({ length: AT_ONCE }, loadNext));
  }

  function set(requests) {
    shown = requests;
    draw(shown.map((request) => ({ ...request, details: details.get(requestKey(request)) })));
  }

  return {
    element,
    load,
    /** Call `load` first. With `afresh`, the cards that were shown before are dropped. */
    show: (open, afresh) => set(steady(afresh ? [] : shown, open, requestKey)),
    clearEnded: () => set(shown.filter((_, index) => !element.children[index].dataset.ending)),
  };
}
