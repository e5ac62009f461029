// Brewery SCENE SECONDS: says "ready", waits for a line, plays the scene, reports, and waits again.
using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.Linq;
using System.Reflection;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using System.Threading;

namespace Acme;

public static class Brewery {
	const MethodImplOptions Apart = MethodImplOptions.NoInlining;
	static long sink;
	static double seconds;

	static void Cue() {
		Console.WriteLine("ready");
		Console.ReadLine();
	}

	[MethodImpl(Apart)]
	static void Repeat(Action work) {
		for (var self = Process.GetCurrentProcess(); self.TotalProcessorTime.TotalSeconds < seconds; self.Refresh())
			for (int round = 0; round < 50; round++)
				work();
	}

	// Short methods that only ever call the next, so most samples fall between two frames.

	interface IKettle { int Boil(int wort); }

	class Copper : IKettle { [MethodImpl(Apart)] public int Boil(int wort) => Cellar<string>.Ferment(wort) + 1; }

	class Steel : IKettle { [MethodImpl(Apart)] public int Boil(int wort) => Cellar<Guid>.Ferment(wort) + 2; }

	static class Cellar<T> { [MethodImpl(Apart)] public static int Ferment(int wort) => Bottle(wort) ^ 5; }

	static readonly IKettle[] kettles = { new Copper(), new Steel() };

	[MethodImpl(Apart)]
	static int Bottle(int wort) => wort * 3 % 1001;

	[MethodImpl(Apart)]
	static int Lauter(int wort) {
		Span<int> tun = stackalloc int[wort % 7 + 1];
		return kettles[wort % 2].Boil(wort) + tun[0];
	}

	[MethodImpl(Apart)]
	static void Mash() {
		for (int wort = 0; wort < 5000; wort++)
			sink += Lauter(wort);
	}

	// Waits under the library's precompiled generic code and a handler, after reporting its own view of that stack.

	struct Cask { public int Age; }

	[MethodImpl(Apart)]
	static int Linger() {
		var names = new StackTrace().GetFrames().Select(frame => frame.GetMethod()).Select(method =>
			$"\"{method.DeclaringType.FullName.Replace('+', '.')}.{method.Name}\"");
		Console.WriteLine($"ready\n[{string.Join(",", names)}]");
		return Console.ReadLine().Length;
	}

	[MethodImpl(Apart)]
	static void Größe() {
		new List<string> { "ale" }.ForEach(_ => {
			new List<Cask> { new() { Age = 1 } }.ForEach(_ => {
				sink += new Lazy<string>(() => Linger().ToString()).Value.Length;
			});
			sink++;
		});
		sink++;
	}

	// Makes methods and drops them. The last digit of one's name is that of the method that calls it.

	[MethodImpl(Apart)] static int Via0(Func<int, int> made) => made(20000) + 1;
	[MethodImpl(Apart)] static int Via1(Func<int, int> made) => made(20000) + 1;
	[MethodImpl(Apart)] static int Via2(Func<int, int> made) => made(20000) + 1;

	[MethodImpl(Apart)]
	public static int Stir(int rounds) {
		int value = 1;
		for (int round = 0; round < rounds; round++)
			value = value * 31 + round % (value | 1);
		return value;
	}

	static int madeCount;

	static void Churn() {
		var method = new DynamicMethod($"Made{++madeCount}_{madeCount % 3}", typeof(int), new[] { typeof(int) });
		Run(method.GetILGenerator(), () => method.CreateDelegate<Func<int, int>>());
	}

	static void Plug() {
		var assembly = AssemblyBuilder.DefineDynamicAssembly(new("Plugin"), AssemblyBuilderAccess.RunAndCollect);
		var type = assembly.DefineDynamicModule("Plugin").DefineType("Plugin");
		var method = type.DefineMethod($"Made{++madeCount}_{madeCount % 3}", MethodAttributes.Public | MethodAttributes.Static,
			typeof(int), new[] { typeof(int) });
		Run(method.GetILGenerator(), () => type.CreateType().GetMethod(method.Name).CreateDelegate<Func<int, int>>());
	}

	[MethodImpl(Apart)]
	static void Run(ILGenerator code, Func<Func<int, int>> finish) {
		int way = madeCount % 3;
		code.Emit(OpCodes.Ldarg_0);
		code.Emit(OpCodes.Call, typeof(Brewery).GetMethod("Stir"));
		code.Emit(OpCodes.Neg);
		code.Emit(OpCodes.Ret);
		var made = finish();
		sink += way == 0 ? Via0(made) : way == 1 ? Via1(made) : Via2(made);
		if (madeCount % 20 == 0)
			GC.Collect();
	}

	[MethodImpl(Apart)]
	static void Mature() {
		Thread.Sleep(TimeSpan.FromSeconds(seconds));
		Process.GetCurrentProcess().Kill();
	}

	// Two threads take turns at a lock, which each holds while it sleeps.

	static readonly object ledger = new();

	[MethodImpl(Apart)]
	static void Tally() {
		for (var clock = Stopwatch.StartNew(); clock.Elapsed.TotalSeconds < seconds; Thread.Sleep(1))
			lock (ledger)
				Thread.Sleep(20);
	}

	public static void Main(string[] arguments) {
		seconds = double.Parse(arguments[1], System.Globalization.CultureInfo.InvariantCulture);
		if (arguments[0] == "trace") {
			Größe();
		} else if (arguments[0] == "mature") {
			Cue();
			Mature();
		} else if (arguments[0] == "tally") {
			Cue();
			new Thread(Tally).Start();
			Tally();
		} else {
			Cue();
			seconds += Process.GetCurrentProcess().TotalProcessorTime.TotalSeconds;
			Repeat(arguments[0] == "calls" ? Mash : arguments[0] == "churn" ? Churn : Plug);
		}
		Console.WriteLine("{}");
		Console.ReadLine();
	}
}
