package jmsq.bench;

/** A JMS program, which is the same for every provider. It stays connected between its turns. */
interface Workload {
  String BODY = "x".repeat(200);

  /** Runs for about that long, and gives its messages a second. It leaves its queues empty. */
  double takeTurn(double seconds) throws Exception;

  void close() throws Exception;
}
