package jmsq.spring;

import com.zaxxer.hikari.HikariDataSource;
import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;
import javax.sql.DataSource;
import org.springframework.core.env.Environment;
import org.springframework.jdbc.datasource.DelegatingDataSource;
import org.springframework.jdbc.datasource.DriverManagerDataSource;
import org.springframework.util.ClassUtils;

/**
 * Where consumers get their connections. A busy listener holds its message on one connection while
 * its transaction uses another. If both came from the application's pool, as many listeners as that
 * has connections would each take one and wait for a second. So a HikariCP pool gets a twin, with
 * the same settings, that is empty when idle.
 */
final class ConsumerPool implements AutoCloseable {
  static final String DIRECT_URL = "jmsq.direct-url";

  private static final boolean HAS_HIKARI =
      ClassUtils.isPresent(
          "com.zaxxer.hikari.HikariDataSource", ConsumerPool.class.getClassLoader());

  final DataSource source;
  private final Runnable closer;

  ConsumerPool(DataSource application, Environment environment) throws SQLException {
    String url = environment.getProperty(DIRECT_URL, "").strip();
    if (HAS_HIKARI && Twin.isPossible(application)) {
      Twin twin = new Twin(application, url);
      source = twin;
      closer = twin::close;
    } else {
      source =
          url.isEmpty()
              ? application
              : new DriverManagerDataSource(
                  url,
                  environment.getProperty("spring.datasource.username"),
                  environment.getProperty("spring.datasource.password"));
      closer = () -> {};
    }
  }

  @Override
  public void close() {
    closer.run();
  }

  /** Loaded only if HikariCP is there. It follows what can change in the original at run time. */
  private static final class Twin extends DelegatingDataSource {
    /** The listeners' concurrency is the real limit. */
    private static final int MAX_SIZE = 1000;

    private static final Duration IDLE = Duration.ofSeconds(10);

    private final HikariDataSource original;
    private final HikariDataSource pool = new HikariDataSource();

    Twin(DataSource application, String url) throws SQLException {
      original = application.unwrap(HikariDataSource.class);
      original.copyStateTo(pool);
      if (!url.isEmpty()) {
        pool.setDataSource(null);
        pool.setDataSourceClassName(null);
        pool.setJdbcUrl(url);
      }
      pool.setPoolName("jmsq-consumers");
      pool.setRegisterMbeans(false);
      pool.setMinimumIdle(0);
      pool.setMaximumPoolSize(MAX_SIZE);
      pool.setIdleTimeout(IDLE.toMillis());
      pool.setLeakDetectionThreshold(0);
      pool.setAutoCommit(true);
      pool.setInitializationFailTimeout(-1); // it would otherwise connect inside a monitor
      setTargetDataSource(pool);
    }

    static boolean isPossible(DataSource application) throws SQLException {
      return application.isWrapperFor(HikariDataSource.class);
    }

    @Override
    public Connection getConnection() throws SQLException {
      follow();
      return pool.getConnection();
    }

    /** Spring Boot adds the metrics only after the pool is made. */
    private synchronized void follow() {
      pool.setUsername(original.getUsername());
      pool.setPassword(original.getPassword());
      if (pool.getMetricsTrackerFactory() != null || pool.getMetricRegistry() != null) {
        return;
      }
      if (original.getMetricsTrackerFactory() != null) {
        pool.setMetricsTrackerFactory(original.getMetricsTrackerFactory());
      } else if (original.getMetricRegistry() != null) {
        pool.setMetricRegistry(original.getMetricRegistry());
      }
    }

    void close() {
      pool.close();
    }
  }
}
