package jmsq.client;

import java.io.Serializable;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.Properties;
import java.util.concurrent.TimeUnit;
import org.postgresql.Driver;
import org.postgresql.PGProperty;

/** What a factory has been told. Any thread may change it, and later connections go by that. */
public final class Settings implements Serializable {
  private static final long serialVersionUID = 1;
  private static final String CANNOT_CONNECT = "22023";

  public volatile String url;
  public volatile String user;
  public volatile String password;
  public volatile String clientId;
  public volatile String allowedClasses;
  public volatile int prefetch = Integer.getInteger("jmsq.prefetch", 4000);
  public volatile int silenceLimitMs = 40_000;

  /** Connects to the URL as a role, or for null, as the one in the URL. */
  public Connection connect(String role, String secret) throws SQLException {
    if (url == null) {
      throw new SQLException("The factory has no URL. Call setUrl.", CANNOT_CONNECT);
    }
    // What the URL says overrides these.
    Properties defaults = new Properties();
    PGProperty.SOCKET_TIMEOUT.set(defaults, (int) TimeUnit.MILLISECONDS.toSeconds(silenceLimitMs));
    PGProperty.USER.set(defaults, role);
    PGProperty.PASSWORD.set(defaults, secret);
    String target = role == null ? url : url.replaceAll("(?<=[?&])(user|password)=[^&]*&?", "");

    // An application server may hide the driver from DriverManager, which knows those that wrap it.
    return target.startsWith("jdbc:postgresql:")
        ? new Driver().connect(target, defaults)
        : java.sql.DriverManager.getConnection(target, defaults);
  }
}
