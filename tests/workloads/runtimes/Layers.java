import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;

/** Four methods that call one another. Says "ready" once they are hot, then runs and reports for each line. */
public class Layers {
    static volatile long total;

    static long innermost(long value) {
        for (int round = 0; round < 3000; round++) {
            value ^= value * 31 + round;
        }
        return value;
    }

    static long inner(long value) {
        return innermost(value) ^ 1;
    }

    static long outer(long value) {
        return inner(value) ^ 2;
    }

    static void outermost() {
        for (int round = 0; round < 30000; round++) {
            total = outer(total);
        }
    }

    public static void main(String[] arguments) throws IOException {
        BufferedReader lines = new BufferedReader(new InputStreamReader(System.in));
        outermost();
        System.out.println("ready");
        while (lines.readLine() != null) {
            outermost();
            System.out.println("{}");
        }
    }
}
