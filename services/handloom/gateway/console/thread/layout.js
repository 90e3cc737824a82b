// Places a team's boxes in ranks, down the page or across it, whichever is narrower.

const [HEIGHT, HEADER, PAD, GAP, RANK_GAP, BOW] = [44, 28, 12, 12, 38, 26];

export const label = (box) => box.name.replace(/^.*:/, "");

/** Gives `{box, w, h, parts, lines}`. Each part is such a figure with an `x` and a `y`. */
export function layout(box) {
  if (!box.members.length) {
    const letters = Math.max(label(box).length * 7.6, (box.model ?? "").length * 6.2);
    return { box, w: Math.max(104, letters + 26), h: HEIGHT, parts: [], lines: [] };
  }
  const parts = box.members.map(layout);
  const ranks = rank(parts, box.links);
  const [down, across] = [true, false].map((downwards) => arrange(box, ranks, downwards));
  const best = down.w <= Math.max(across.w, 330) ? down : across;
  return { ...best, box };
}

/** Breadth first from the members that nothing leads to, or else from the first. */
function rank(parts, links) {
  const led = new Set(links.map((link) => link.target));
  const ranks = [];
  let left = parts;
  let next = parts.filter((part) => !led.has(part.box.name));
  while (left.length) {
    const taken = next.length ? next : left.slice(0, 1);
    const names = new Set(taken.map((part) => part.box.name));
    const reached = new Set(
      links.filter((link) => names.has(link.source)).map((link) => link.target),
    );
    ranks.push(taken);
    left = left.filter((part) => !taken.includes(part));
    next = left.filter((part) => reached.has(part.box.name));
  }
  return ranks;
}

/** Works along the ranks and across them, and `point` turns that into x and y. */
function arrange(box, ranks, downwards) {
  const [long, wide] = downwards ? ["h", "w"] : ["w", "h"];
  const widthOf = (rank) => rank.reduce((sum, part) => sum + part[wide] + GAP, -GAP);
  const width = Math.max(...ranks.map(widthOf));
  const point = (along, across) =>
    downwards ? [across + PAD, along + HEADER] : [along + PAD, across + HEADER];
  const placed = new Map();
  let along = 0;
  ranks.forEach((rank, number) => {
    let across = (width - widthOf(rank)) / 2;
    for (const part of rank) {
      const [x, y] = point(along, across);
      placed.set(part.box.name, {
        ...part,
        x,
        y,
        number,
        along,
        across,
        long: part[long],
        wide: part[wide],
      });
      across += part[wide] + GAP;
    }
    along += Math.max(...rank.map((part) => part[long])) + RANK_GAP;
  });

  let bowed = false;
  const has = (source, target) =>
    box.links.some((link) => link.source === source && link.target === target);
  const lines = box.links.flatMap(({ source, target, label }) => {
    const [a, b, both] = [placed.get(source), placed.get(target), has(target, source)];
    if (both && (a.number - b.number || a.across - b.across) > 0) return [];
    bowed ||= Math.abs(a.number - b.number) !== 1;
    const [from, ...rest] = curve(a, b, width).map((each) => point(...each));
    return { d: `M${from}C${rest.join(" ")}`, both: both && a !== b, label, source, target };
  });
  const [w, h] = point(along - RANK_GAP, width + (bowed ? BOW : 0));
  const title = (box.name.length + (box.pattern ?? box.model ?? "").length) * 6.6 + 2 * PAD + 10;
  return { w: Math.max(w + PAD, title), h: h + PAD, parts: [...placed.values()], lines };
}

/** Between neighbouring ranks it joins the facing sides. Any other goes round the outside. */
function curve(a, b, width) {
  const middle = (part) => part.across + part.wide / 2;
  if (Math.abs(a.number - b.number) === 1) {
    const [from, to] =
      a.number < b.number ? [a.along + a.long, b.along] : [a.along, b.along + b.long];
    const half = (from + to) / 2;
    return [
      [from, middle(a)],
      [half, middle(a)],
      [half, middle(b)],
      [to, middle(b)],
    ];
  }
  const [from, to] = [a.along + a.long * 0.35, b.along + b.long * 0.65];
  const outside = width + BOW * 1.3;
  return [
    [from, a.across + a.wide],
    [from, outside],
    [to, outside],
    [to, b.across + b.wide],
  ];
}
