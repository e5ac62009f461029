// Says "ready", waits for a line, spends SECONDS below Mill.grind, reports, and waits again.
"use strict";

class Mill {
	grind(rounds) {
		let flour = 0;
		for (let grain = 0; grain < rounds; grain++) flour = (flour * 31 + grain) % 1000003;
		return flour;
	}
}

function bake(mill) {
	const loaves = Array.from({ length: 200 }, (_, size) => ({ size, flour: mill.grind(500) }));
	loaves.sort((a, b) => a.flour - b.flour);
	return JSON.stringify(loaves).replace(/size/g, "weight").length;
}

function work(seconds) {
	const mill = new Mill();
	for (const start = process.cpuUsage(); process.cpuUsage(start).user < seconds * 1e6; ) bake(mill);
}

process.stdin.once("data", () => {
	work(Number(process.argv[2]));
	console.log("{}");
});
console.log("ready");
