package jmsq.threads;

import java.util.concurrent.locks.Condition;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.BooleanSupplier;

/**
 * A monitor that may be held across I/O and waits. Before Java 24, one of the language's own would
 * keep a virtual thread on its carrier for as long.
 */
public final class Mutex {
  private final ReentrantLock lock = new ReentrantLock();
  private final Condition changed = lock.newCondition();

  /** Work that gives a result. */
  public interface Call<T, E extends Exception> {
    T call() throws E;
  }

  /** Work that gives none. */
  public interface Action<E extends Exception> {
    void run() throws E;
  }

  public <T, E extends Exception> T get(Call<T, E> call) throws E {
    lock.lock();
    try {
      return call.call();
    } finally {
      lock.unlock();
    }
  }

  public <E extends Exception> void run(Action<E> action) throws E {
    lock.lock();
    try {
      action.run();
    } finally {
      lock.unlock();
    }
  }

  /** Runs the action unless another thread has the mutex, and says whether it did. */
  public <E extends Exception> boolean runIfFree(Action<E> action) throws E {
    if (!lock.tryLock()) {
      return false;
    }
    try {
      action.run();
      return true;
    } finally {
      lock.unlock();
    }
  }

  /** Runs the action, and has all who wait look at their conditions again. */
  public void change(Runnable action) {
    run(
        () -> {
          action.run();
          changed.signalAll();
        });
  }

  /** Waits for a change that makes the condition true. An interrupt is kept for later. */
  public void await(BooleanSupplier condition) {
    run(
        () -> {
          while (!condition.getAsBoolean()) {
            changed.awaitUninterruptibly();
          }
        });
  }
}
