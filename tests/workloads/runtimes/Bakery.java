// Bakery SCENE SECONDS: says "ready", waits for a line, plays the scene, reports, and waits again. It is Java 8.
import java.io.DataInputStream;
import java.io.InputStream;
import java.lang.reflect.Method;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.IntUnaryOperator;

public class Bakery {
	static volatile long sink;
	static volatile Object kept;
	static double seconds;
	static String report = "{}";

	static void repeat(Runnable work) {
		for (long end = System.nanoTime() + (long) (seconds * 1e9); System.nanoTime() < end;)
			work.run();
	}

	static void nap(long milliseconds) {
		try {
			Thread.sleep(milliseconds);
		} catch (InterruptedException error) {
			throw new AssertionError(error);
		}
	}

	static Thread start(String name, Runnable work) {
		Thread thread = new Thread(work, name);
		thread.setDaemon(true);
		thread.start();
		return thread;
	}

	static void cue() throws Exception {
		System.out.println("ready");
		System.in.read();
	}

	// Short methods that only ever call the next, so most samples fall between two frames.

	interface Shaper {
		int shape(int dough);
	}

	static class Round implements Shaper {
		public int shape(int dough) { return prove(dough) + 1; }
	}

	static class Long implements Shaper {
		public int shape(int dough) { return prove(dough) + 2; }
	}

	static class Flat implements Shaper {
		public int shape(int dough) { return prove(dough) + 3; }
	}

	static final Shaper[] SHAPERS = { new Round(), new Long(), new Flat() };
	static final RuntimeException BURNT = new RuntimeException();
	static final int[] TRAY = new int[64];

	static int bake(int dough) {
		if (dough % 1024 == 0)
			throw BURNT;
		System.arraycopy(TRAY, 0, TRAY, 1, dough % 60);
		return dough * 3;
	}

	static synchronized int prove(int dough) { return bake(dough) ^ 5; }

	static int knead(int dough) { return SHAPERS[dough % 3].shape(dough); }

	static void mix() {
		for (int dough = 0; dough < 5000; dough++) {
			try {
				sink += knead(dough);
			} catch (RuntimeException burnt) {
				sink--;
			}
		}
	}

	static void calls() throws Exception {
		for (int round = 0; round < 30; round++)
			mix();
		java.lang.management.ThreadMXBean clock = java.lang.management.ManagementFactory.getThreadMXBean();
		long nanoseconds = (long) (seconds * 1e9);
		seconds /= 8;
		cue();
		// By this thread's own clock, which stands still while it waits for the compiler or for a CPU.
		for (long end = clock.getCurrentThreadCpuTime() + nanoseconds; clock.getCurrentThreadCpuTime() < end;)
			repeat(Bakery::mix);
	}

	// Waits under hot code, a lambda, reflection and a class's initializer, after reporting its own view of that stack.

	static boolean warm;

	static void linger(Throwable here) {
		if (!warm)
			return;
		StringBuilder frames = new StringBuilder();
		for (StackTraceElement frame : here.getStackTrace())
			frames.append(",[\"" + frame.getClassName() + "." + frame.getMethodName() + "\"," + frame.getLineNumber() + "]");
		try {
			System.out.write(("ready\n[" + frames.substring(1) + "]\n").getBytes(StandardCharsets.UTF_8));
			System.out.flush();
			System.in.read();
		} catch (java.io.IOException error) {
			throw new AssertionError(error);
		}
	}

	static void rest() {
		sink++;
		linger(new Throwable());
	}

	static void rise() { rest(); }

	static void größe(int depth) {
		if (depth == 0)
			rise();
		else
			größe(depth - 1);
	}

	public static void order(int depth) {
		Runnable later = () -> größe(depth);
		later.run();
	}

	static class Menu {
		static {
			try {
				Bakery.class.getMethod("order", int.class).invoke(null, 400);
			} catch (ReflectiveOperationException error) {
				throw new AssertionError(error);
			}
		}
	}

	static void trace() throws Exception {
		for (int round = 0; round < 20000; round++)
			order(2);
		warm = true;
		new Menu();
	}

	// Loads and drops copies of one class. The last digit of a copy's name is that of the method that calls it.

	public static class Copy000000 implements IntUnaryOperator {
		static int inner(int value) {
			for (int round = 0; round < 50; round++)
				value = value * 31 + round % (value | 1);
			return value;
		}

		public int applyAsInt(int value) {
			for (int round = 0; round < 3000; round++)
				value += inner(value);
			return value;
		}
	}

	static class Loader extends ClassLoader {
		Class<?> define(byte[] bytes) { return defineClass(null, bytes, 0, bytes.length); }
	}

	static int via0(IntUnaryOperator copy) { return copy.applyAsInt(1); }
	static int via1(IntUnaryOperator copy) { return copy.applyAsInt(1); }
	static int via2(IntUnaryOperator copy) { return copy.applyAsInt(1); }
	static int via3(IntUnaryOperator copy) { return copy.applyAsInt(1); }
	static int via4(IntUnaryOperator copy) { return copy.applyAsInt(1); }
	static int via5(IntUnaryOperator copy) { return copy.applyAsInt(1); }
	static int via6(IntUnaryOperator copy) { return copy.applyAsInt(1); }

	static void churn() throws Exception {
		InputStream file = Bakery.class.getResourceAsStream("Bakery$Copy000000.class");
		byte[] bytes = new byte[file.available()];
		new DataInputStream(file).readFully(bytes);
		String text = new String(bytes, StandardCharsets.ISO_8859_1);
		cue();

		int count = 0;
		// However busy the machine is, there are enough rounds to sample.
		for (long end = System.nanoTime() + (long) (seconds * 1e9); System.nanoTime() < end || count < 150;) {
			int way = ++count % 7;
			String renamed = text.replace("Copy000000", String.format("Copy%05d%d", count, way));
			IntUnaryOperator copy = (IntUnaryOperator) new Loader().define(renamed.getBytes(StandardCharsets.ISO_8859_1))
				.getConstructor().newInstance();
			sink += way == 0 ? via0(copy) : way == 1 ? via1(copy) : way == 2 ? via2(copy) : way == 3 ? via3(copy)
				: way == 4 ? via4(copy) : way == 5 ? via5(copy) : via6(copy);
			if (count % 10 == 0)
				System.gc();
		}
		long unloaded = java.lang.management.ManagementFactory.getClassLoadingMXBean().getUnloadedClassCount();
		report = "{\"unloaded\": " + unloaded + "}";
	}

	// Threads that take turns at a monitor or a lock, beside some that only wait for work.

	static class Ledger {}

	static final Ledger LEDGER = new Ledger();
	static final ReentrantLock TILL = new ReentrantLock();

	static void audit() {
		synchronized (LEDGER) {
			nap(10);
		}
		nap(1);
	}

	static void pay() {
		TILL.lock();
		nap(10);
		TILL.unlock();
		nap(1);
	}

	static void hibernate() {
		try {
			new LinkedBlockingQueue<Object>().take();
		} catch (InterruptedException error) {
			throw new AssertionError(error);
		}
	}

	static void staff(Runnable... jobs) throws Exception {
		start("the night watch, who sleeps ☾", Bakery::hibernate);
		Executors.newFixedThreadPool(1, work -> {
			Thread thread = new Thread(work, "idle pool");
			thread.setDaemon(true);
			return thread;
		}).submit(() -> {}).get();
		cue();

		List<Thread> threads = new ArrayList<>();
		for (Runnable job : jobs)
			for (int i = 0; i < 4; i++)
				threads.add(start("Verkäuferin am Tresen " + i, () -> repeat(job)));
		for (Thread thread : threads)
			thread.join();
	}

	static void waste() {
		Object[] heap = new Object[20000];
		for (int i = 0; i < heap.length; i++)
			heap[i] = new int[4];
		kept = heap;
		System.gc();
	}

	// Neither of these ever asks to wait. One fills the heap, and the other is only stopped with it.

	static final Object[] SHELVES = new Object[200000];

	static void litter() {
		for (int i = 0; i < SHELVES.length; i++)
			SHELVES[i] = new int[16];
	}

	static void stir() {
		for (int i = 0; i < 1000; i++)
			sink += i;
	}

	// Virtual threads that yield deep in a recursion, so that most callers are on the heap when they go on.

	static void descend(int depth) {
		if (depth > 0) {
			descend(depth - 1);
			return;
		}
		Thread.yield();
		mix();
	}

	static void virtual() throws Exception {
		Method make = Executors.class.getMethod("newVirtualThreadPerTaskExecutor");
		ExecutorService threads = (ExecutorService) make.invoke(null);
		cue();
		for (int i = 0; i < 8; i++)
			threads.execute(() -> repeat(() -> descend(100)));
		threads.shutdown();
		threads.awaitTermination(1, TimeUnit.HOURS);
	}

	public static void main(String[] arguments) throws Exception {
		seconds = Double.parseDouble(arguments[1]);
		switch (arguments[0]) {
		case "calls": calls(); break;
		case "trace": trace(); break;
		case "churn": churn(); break;
		case "monitor": staff(Bakery::audit); break;
		case "locks": staff(Bakery::audit, Bakery::pay); break;
		case "waste": staff(Bakery::waste); break;
		case "litter": litter(); stir(); staff(Bakery::litter, Bakery::stir); break;
		case "moving": staff(Bakery::audit, Bakery::pay, () -> { nap(300); waste(); }); break;
		case "virtual": virtual(); break;
		default: throw new IllegalArgumentException(arguments[0]);
		}
		System.out.println(report);
		System.in.read();
	}
}
