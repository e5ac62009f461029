// kitchen.js SCENE SECONDS. Says "ready", waits for a line, plays the scene, reports, and waits again.
"use strict";

const fs = require("fs");
const http = require("http");
const vm = require("vm");
const { Worker, isMainThread, parentPort, workerData } = require("worker_threads");

const [scene, seconds] = isMainThread ? process.argv.slice(2) : workerData;
const cell = new Int32Array(new SharedArrayBuffer(4));
const LANES = 7;

function repeat(work) {
	const start = process.cpuUsage();
	for (let spent = 0, round = 0; spent < seconds * 1e6; round++) {
		work(round);
		const { user, system } = process.cpuUsage(start);
		spent = user + system;
	}
}

function knead(rounds) {
	let dough = 0;
	for (let turn = 0; turn < rounds; turn++) dough = (dough * 31 + turn) % 1000003;
	return dough;
}

function rest(ms) {
	Atomics.wait(cell, 0, 0, ms);
}

class Oven {
	constructor() {
		this.gas = fs.openSync("/dev/zero");
		this.tray = Buffer.alloc(4 << 20);
	}

	heat() {
		fs.readSync(this.gas, this.tray);
	}

	get warmth() {
		return knead(50000);
	}
}

const pantry = { shelf: {} };
pantry.shelf.search = function (length = 300) {
	return /(a|b)*c/.test("ab".repeat(length));
};
// V8 interprets a pattern the first time, which on an emulated CPU would take a whole test.
pantry.shelf.search(1);

function weigh(left, right) {
	return knead(300) % 2 ? left - right : right - left;
}

function cook(oven) {
	oven.heat();
	pantry.shelf.search();
	Array.from({ length: 50 }, Math.random).sort(weigh);
	[oven].forEach((each) => each.warmth); // the anonymous function
}

// Functions that call each other in an order that only V8 knows. Each wait reports what Error.stack says of it.
function maze() {
	const stacks = {};
	let seed = 1, waits = 0;
	const random = (count) => (seed = (seed * 48271) % 2147483647) % count;
	const source = Array.from({ length: 30 }, (_, i) => `function room${i}(path) {
		return ${i >= 27 ? "arrive(path)" : `path & 1 ? room${i + 1 + random(2)}(path >> 1) : room${i + 3}(path >> 1)`} + 1;
	}`);

	Error.stackTraceLimit = Infinity;
	Error.prepareStackTrace = (_, sites) => sites.filter((site) => site.getFileName() === "maze.js");
	function arrive() {
		if (random(4000)) return 0;
		const stack = new Error().stack.map((site) => `${site.getFunctionName()}:${site.getLineNumber()}`);
		stacks[stack.reverse().join(" ")] = ++waits;
		rest(2);
		return 0;
	}
	const enter = vm.compileFunction(`${source.join("\n")} return room0`, ["arrive"], { filename: "maze.js" })(arrive);
	while (waits < seconds * 200) enter(random(1 << 30));
	return Object.keys(stacks);
}

// Scripts that live for a moment. The names in a true stack all have one number, which also chooses the lane.
function churn() {
	const lanes = Array.from({ length: LANES }, (_, lane) =>
		vm.runInThisContext(`(function lane${lane}(work) { return work(3000) + 1 })`, "lanes.js"));
	const kept = [];

	repeat(function batch(n) {
		kept[n % 5] = { n, work: vm.runInThisContext(`(function () {
			function inner${n}(x) { return [x, x * ${n} % 7, {}] }
			function middle${n}(x) { let sum = 0; for (let i = 0; i < 20; i++) sum += inner${n}(x + i)[1]; return sum }
			return function outer${n}(x) { const all = []; while (x--) all.push({ v: middle${n}(x) }); return all.length }
		})()`, `script${n}.js`) };
		for (const each of kept) lanes[each.n % LANES](each.work);
	});
}

// Names in each form that V8 has for a string, and in each place where it keeps a function's.
function spelling() {
	const variables = Array.from({ length: 90 }, (_, i) => `v${i}`);
	const make = (text, filename, more) => vm.runInThisContext(text, { filename, ...more });
	const functions = [
		make("(function crème(f) { return f() + 1 })", "/srv/café.js"),
		make("(function 寿司𠮷(f) { return f() + 1 })", `/srv/${seconds}/`.padEnd(20, "x") + "/joined-味.js"),
		make("(function sliced(f) { return f() + 1 })", `unwanted/${seconds}/the-slice-of-a-path.js.unwanted`.slice(9, -9)),
		make("(function deep(f) { return f() + 1 })", [...Array(200).fill("/folder"), "/deep.js"].join("")),
		make(`(function crowded(f) { let ${variables}; return f(() => [${variables}]) + 1 })`, "crowded.js"),
		make("\r\n\r\u2028/* 味 */\n((f) => f() + 1)", "breaks.js", { lineOffset: 10 }),
		(0, eval)("(function evaluated(f) { return f() + 1 })"),
	];
	repeat(() => functions.forEach((each) => each(() => knead(100000))));
}

function descend(depth) {
	return depth ? descend(depth - 1) + 1 : knead(1000000);
}

// Requests are quick, but for those that hold up the event loop. It reports its port.
function serve(done) {
	function writeReport() {
		rest(100);
	}
	const server = http.createServer(async function route(request, response) {
		if (request.url === "/report") writeReport();
		if (request.url === "/file") await fs.promises.stat("/");
		response.end(JSON.stringify({ url: new URL(request.url, "http://kitchen"), dough: knead(200) }));
	});
	server.listen(0, "127.0.0.1", () => done(server.address().port));
}

function waitForEver() {
	fs.writeSync(1, "ready\n");
	rest(Infinity);
}

// Both helpers number their scripts and functions alike.
function help(name) {
	const work = vm.runInThisContext(`(function ${name}(f) { return f(1000000) + 1 })`, `${name}.js`);
	parentPort.once("message", () => {
		repeat(() => work(knead));
		parentPort.postMessage({});
	});
}

const report = (result) => console.log(JSON.stringify(result ?? {}));
const scenes = {
	business() {
		const oven = new Oven();
		repeat(() => cook(oven));
	},
	maze,
	churn,
	spelling,
	recursion: () => repeat(() => descend(1500)),
};

if (!isMainThread) {
	help(scene);
} else if (scene === "asleep") {
	for (let i = 0; i < 3; i++) knead(1000);
	waitForEver();
} else {
	const helpers = (scene === "helpers" ? ["baker", "butcher"] : []).map(
		(name) => new Worker(__filename, { workerData: [name, seconds] }));
	const event = (name) => Promise.all(helpers.map((each) => new Promise((resolve) => each.once(name, resolve))));

	process.stdin.on("data", function play() {
		if (scene === "serve") return serve(report);
		if (scene !== "helpers") return report(scenes[scene]());
		helpers.forEach((each) => each.postMessage("go"));
		return event("message").then(report);
	});
	event("online").then(() => console.log("ready"));
}
