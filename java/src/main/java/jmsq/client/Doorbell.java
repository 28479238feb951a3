package jmsq.client;

import java.util.concurrent.TimeUnit;

/** Wakes a session's waiting thread. No ring is missed by one that counts them before it looks. */
final class Doorbell {
  private long rings;

  synchronized long rings() {
    return rings;
  }

  synchronized void ring() {
    rings++;
    notifyAll();
  }

  /** Waits for a ring after those counted. It may return early. */
  synchronized void await(long counted, long nanos) throws InterruptedException {
    if (rings == counted) {
      TimeUnit.NANOSECONDS.timedWait(this, nanos);
    }
  }
}
