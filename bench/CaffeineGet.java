import com.github.benmanes.caffeine.cache.Cache;
import com.github.benmanes.caffeine.cache.Caffeine;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.lang.management.ManagementFactory;
import java.lang.ref.Reference;
import java.util.Arrays;
import java.util.Locale;
import java.util.Random;
import java.util.concurrent.TimeUnit;
import java.util.function.IntToLongFunction;

/**
 * Hit throughput and per-entry overhead of Caffeine with maximumSize and expireAfterWrite.
 *
 * <pre>CaffeineGet ENTRIES same|fresh</pre>
 *
 * Prints a line when it is ready. Then each line of input, a number of threads, runs one round and
 * prints millions of hits a second.
 *
 * "same" looks up with the stored String objects (hash cached, equals by identity): Caffeine's
 * best case. "fresh" makes a String from bytes for every lookup, as a request handler would.
 */
public final class CaffeineGet {
  private static final int DRAWS = 1 << 22, KEY_STRIDE = 16, CHUNK = 4096, WARM_UP_ROUNDS = 8;
  private static final long ROUND_NANOS = 200_000_000L;
  private static volatile long sink;

  public static void main(String[] args) throws InterruptedException, IOException {
    int entries = Integer.parseInt(args[0]);
    boolean fresh = args[1].equals("fresh");

    heapUsed(); // the first reading includes a whole allocation buffer; discard it
    String[] keys = new String[entries];
    byte[][] values = new byte[entries][];
    for (int i = 0; i < entries; i++) {
      keys[i] = "product:" + i;
      values[i] = new byte[100];
    }
    long payload = heapUsed();
    Cache<String, byte[]> cache =
        Caffeine.newBuilder().maximumSize(entries).expireAfterWrite(1, TimeUnit.HOURS).build();
    for (int i = 0; i < entries; i++) cache.put(keys[i], values[i]);
    cache.cleanUp();
    // Excludes the key and value objects. Use 1M entries: small caches are dominated by fixed costs.
    double overhead = (heapUsed() - payload) / (double) entries;

    // The lookup stream is laid out in order, so that reading it costs no cache misses.
    String[] stream = new String[DRAWS];
    byte[] bytes = new byte[DRAWS * KEY_STRIDE];
    int[] draws = zipf(entries, 0.99);
    for (int i = 0; i < DRAWS; i++) {
      stream[i] = keys[draws[i]];
      byte[] b = stream[i].getBytes();
      System.arraycopy(b, 0, bytes, i * KEY_STRIDE, b.length);
      bytes[i * KEY_STRIDE + KEY_STRIDE - 1] = (byte) b.length;
    }

    IntToLongFunction chunk =
        at -> fresh ? readFresh(cache, bytes, at) : readSame(cache, stream, at);
    for (int i = 0; i < WARM_UP_ROUNDS; i++) runRound(chunk, 1);
    System.out.printf(Locale.ROOT, "overhead_bytes=%.1f%n", overhead);
    BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
    for (String line; (line = input.readLine()) != null; ) {
      System.out.printf(Locale.ROOT, "mops=%.2f%n", runRound(chunk, Integer.parseInt(line)));
    }
    Reference.reachabilityFence(values);
  }

  private static double runRound(IntToLongFunction chunk, int threads) throws InterruptedException {
    long[] done = new long[threads];
    Thread[] workers = new Thread[threads];
    long start = System.nanoTime(), end = start + ROUND_NANOS;
    for (int t = 0; t < threads; t++) {
      int id = t;
      workers[t] = new Thread(() -> {
        long ops = 0;
        for (int at = id * (DRAWS / threads) & -CHUNK; System.nanoTime() < end; ops += CHUNK) {
          sink = chunk.applyAsLong(at);
          at = (at + CHUNK) % DRAWS;
        }
        done[id] = ops;
      });
      workers[t].start();
    }
    for (Thread worker : workers) worker.join();
    return Arrays.stream(done).sum() * 1e3 / (System.nanoTime() - start);
  }

  // A miss throws NullPointerException in both loops, and its thread then counts nothing.
  private static long readSame(Cache<String, byte[]> cache, String[] stream, int at) {
    long sum = 0;
    for (int i = at; i < at + CHUNK; i++) sum += cache.getIfPresent(stream[i]).length;
    return sum;
  }

  @SuppressWarnings("deprecation") // the cheapest way to make a Latin-1 String
  private static long readFresh(Cache<String, byte[]> cache, byte[] bytes, int at) {
    long sum = 0;
    for (int i = at * KEY_STRIDE; i < (at + CHUNK) * KEY_STRIDE; i += KEY_STRIDE) {
      sum += cache.getIfPresent(new String(bytes, 0, i, bytes[i + KEY_STRIDE - 1])).length;
    }
    return sum;
  }

  private static int[] zipf(int n, double skew) {
    Random random = new Random(1);
    double[] cdf = new double[n];
    int[] keyOfRank = new int[n], draws = new int[DRAWS];
    for (int i = 0; i < n; i++) {
      cdf[i] = (i > 0 ? cdf[i - 1] : 0) + Math.pow(i + 1, -skew);
      int j = random.nextInt(i + 1);
      keyOfRank[i] = keyOfRank[j];
      keyOfRank[j] = i;
    }
    for (int i = 0; i < DRAWS; i++) {
      int rank = Arrays.binarySearch(cdf, random.nextDouble() * cdf[n - 1]);
      draws[i] = keyOfRank[rank < 0 ? -rank - 1 : rank];
    }
    return draws;
  }

  private static long heapUsed() {
    for (int i = 0; i < 3; i++) System.gc();
    return ManagementFactory.getMemoryMXBean().getHeapMemoryUsage().getUsed();
  }
}
