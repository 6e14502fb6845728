// The history page's charts, from the points that the server put in the page.

import { Chart, clock } from "./chart.js";

const points = JSON.parse(document.getElementById("charts").dataset.points);
points.at(-1).isFilling = true;
const [first, last] = [points[0].time, points.at(-1).time];
const ticks = [clock(first, last - first), clock((first + last) / 2, last - first), "now"];

for (const figure of document.querySelectorAll(".chart")) new Chart(figure, last - first, ticks).show(points);
