package jmsq.bench;

/** One thread's connection to a queue of its own. */
interface Client {
  String BODY = "x".repeat(200);

  /** Makes the clients of one contestant. */
  interface Factory {
    Client connect(String queue, int batch) throws Exception;
  }

  /** Sends a batch of messages, and receives it. More than one make a transaction each way. */
  void cycle() throws Exception;

  void close() throws Exception;
}
