// Paints where a photo may have been taken. Both the map and the cards use it.

const DECADES = 3;
const LEAST_RADIUS_PX = 7;

/** `spots` are the result's, and `places` their positions on the canvas. */
export function paintHeat(context, spots, places, pxPerM) {
  const top = Math.max(...spots.map((spot) => spot[2]));
  // The faintest first, so that the likeliest lie on top.
  for (let index = spots.length - 1; index >= 0; index--) {
    const [, , chance, radiusM] = spots[index];
    const [x, y] = places[index];
    const level = 1 + Math.log10(chance / top) / DECADES;
    if (!(level > 0)) continue;
    const radius = Math.max(LEAST_RADIUS_PX, 1.5 * radiusM * pxPerM);
    // From purple through red to yellow, brighter all the way, so that it reads without hue.
    const colour = (alpha) => `hsl(${275 + 140 * level} 100% ${30 + 32 * level}% / ${alpha})`;
    const glow = context.createRadialGradient(x, y, radius / 3, x, y, radius);
    glow.addColorStop(0, colour(0.45 + 0.5 * level));
    glow.addColorStop(1, colour(0));
    context.fillStyle = glow;
    context.fillRect(x - radius, y - radius, 2 * radius, 2 * radius);
  }
}
