package jmsq.bench;

import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;

/** A contestant's clients, each with a thread and a queue. They stay connected between turns. */
final class Team {
  private final List<Client> clients = new ArrayList<>();
  private final ExecutorService pool;
  private final int batch;

  Team(Client.Factory contestant, int batch, int threads) throws Exception {
    this.batch = batch;
    for (int i = 0; i < threads; i++) {
      clients.add(contestant.connect("bench" + i, batch));
    }
    pool = Executors.newFixedThreadPool(threads);
  }

  /** Takes a turn. Its time runs until the last client has finished its last cycle. */
  double messagesPerSecond(double seconds) throws Exception {
    cycleUntil(System.nanoTime()); // a pool may have closed connections since the last turn
    long start = System.nanoTime();
    long cycles = cycleUntil(start + (long) (seconds * 1e9));
    return batch * cycles * 1e9 / (System.nanoTime() - start);
  }

  /** Has every client run at least one cycle, and gives the number that they ran in all. */
  private long cycleUntil(long deadline) throws Exception {
    List<Callable<Long>> tasks = new ArrayList<>();
    for (Client client : clients) {
      tasks.add(
          () -> {
            long cycles = 0;
            do {
              client.cycle();
              cycles++;
            } while (System.nanoTime() - deadline < 0);
            return cycles;
          });
    }
    long total = 0;
    for (Future<Long> cycles : pool.invokeAll(tasks)) {
      total += cycles.get();
    }
    return total;
  }

  void close() throws Exception {
    pool.shutdownNow();
    for (Client client : clients) {
      client.close();
    }
  }
}
