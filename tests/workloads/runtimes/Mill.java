// Says "ready", waits for a line, spends SECONDS below Mill.bake, reports, and waits again.
import java.lang.management.ManagementFactory;
import java.util.HashMap;

public class Mill {
	static long sink;

	static long grind(int rounds) {
		long flour = 0;
		for (int grain = 0; grain < rounds; grain++)
			flour = (flour * 31 + grain) % 1000003;
		return flour;
	}

	static void bake() {
		HashMap<String, Long> loaves = new HashMap<>();
		for (int size = 0; size < 200; size++)
			loaves.put("loaf " + size, grind(500));
		sink += loaves.toString().length();
	}

	public static void main(String[] arguments) throws Exception {
		var clock = ManagementFactory.getThreadMXBean();
		System.out.println("ready");
		System.in.read();
		long end = clock.getCurrentThreadCpuTime() + (long) (Double.parseDouble(arguments[0]) * 1e9);
		while (clock.getCurrentThreadCpuTime() < end)
			bake();
		System.out.println("{}");
		System.in.read();
	}
}
