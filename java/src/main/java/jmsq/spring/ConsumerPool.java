package jmsq.spring;

import com.zaxxer.hikari.HikariDataSource;
import java.sql.SQLException;
import java.time.Duration;
import javax.sql.DataSource;
import org.springframework.util.ClassUtils;

/**
 * Where consumers get their connections. A busy listener holds its message on one connection while
 * its transaction uses another. If both came from the application's pool, as many listeners as that
 * has connections would each take one and wait for a second. So a HikariCP pool gets a twin, with
 * the same settings, that is empty when idle.
 */
final class ConsumerPool implements AutoCloseable {
  private static final boolean HAS_HIKARI =
      ClassUtils.isPresent(
          "com.zaxxer.hikari.HikariDataSource", ConsumerPool.class.getClassLoader());

  final DataSource source;
  private final boolean isTwin;

  ConsumerPool(DataSource application) throws SQLException {
    DataSource twin = HAS_HIKARI ? Hikari.twinOf(application) : null;
    isTwin = twin != null;
    source = isTwin ? twin : application;
  }

  @Override
  public void close() {
    if (isTwin) {
      Hikari.close(source);
    }
  }

  /** Loaded only if HikariCP is there. */
  private static final class Hikari {
    /** The listeners' concurrency is the real limit. */
    private static final int MAX_SIZE = 1000;

    private static final Duration IDLE = Duration.ofSeconds(10);

    static DataSource twinOf(DataSource application) throws SQLException {
      if (!application.isWrapperFor(HikariDataSource.class)) {
        return null;
      }
      HikariDataSource twin = new HikariDataSource();
      application.unwrap(HikariDataSource.class).copyStateTo(twin);
      twin.setPoolName("jmsq-consumers");
      twin.setRegisterMbeans(false);
      twin.setMinimumIdle(0);
      twin.setMaximumPoolSize(MAX_SIZE);
      twin.setIdleTimeout(IDLE.toMillis());
      twin.setLeakDetectionThreshold(0);
      twin.setAutoCommit(true);
      return twin;
    }

    static void close(DataSource twin) {
      ((HikariDataSource) twin).close();
    }
  }
}
