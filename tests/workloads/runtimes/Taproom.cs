// Taproom PORT WAREHOUSE_PORT: a web service on Kestrel, on loopback. Says "ready", and serves until its input ends.
using System;
using System.Collections.Generic;
using System.IO;
using System.Linq;
using System.Net.Sockets;
using System.Runtime.CompilerServices;
using System.Text.RegularExpressions;
using Microsoft.AspNetCore.Builder;
using Microsoft.Extensions.Logging;

namespace Acme;

public record Beer(string Name, double Strength, string[] Hops);

public static class Taproom {
	static readonly Regex word = new(@"[a-z]+\d", RegexOptions.Compiled);

	static List<Beer> Menu(int count) =>
		Enumerable.Range(0, count).Select(number => new Beer($"ale{number * 7919 % 1000}", number % 9, new[] { "saaz" }))
			.Where(beer => word.IsMatch(beer.Name)).OrderBy(beer => beer.Name).ToList();

	[MethodImpl(MethodImplOptions.NoInlining)]
	static string AskWarehouse(int port) {
		using var client = new TcpClient("127.0.0.1", port);
		client.GetStream().Write("stock?\n"u8);
		return new StreamReader(client.GetStream()).ReadLine() + "\n";
	}

	public static void Main(string[] arguments) {
		var builder = WebApplication.CreateBuilder();
		builder.Logging.ClearProviders();
		var site = builder.Build();
		site.MapGet("/menu/{count}", Menu);
		site.MapGet("/order", () => AskWarehouse(int.Parse(arguments[1])));
		site.Urls.Add($"http://127.0.0.1:{arguments[0]}");
		site.StartAsync().Wait();
		Console.WriteLine("ready");
		Console.In.ReadToEnd();
	}
}
