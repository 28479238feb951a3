package jmsq.sql;

import jakarta.jms.IllegalStateException;
import jakarta.jms.InvalidDestinationException;
import jakarta.jms.InvalidSelectorException;
import jakarta.jms.JMSException;
import jakarta.jms.JMSSecurityException;
import jakarta.jms.MessageFormatException;
import jakarta.jms.ResourceAllocationException;
import jakarta.jms.TransactionRolledBackException;
import java.sql.SQLException;
import java.util.Objects;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.postgresql.util.PSQLException;
import org.postgresql.util.PSQLWarning;
import org.postgresql.util.ServerErrorMessage;

/** Turns SQLSTATEs into JMS exceptions. The SQLSTATE becomes the exception's error code. */
public final class Errors {
  static final String MISSING =
      "The jmsq extension is not installed in this database."
          + " Run CREATE EXTENSION jmsq there, as a superuser.";
  static final String UPDATE =
      "The provider needs 1.2 or later: install it,"
          + " and run ALTER EXTENSION jmsq UPDATE as a superuser.";
  static final String POOLER =
      "The connections lead through a pooler in transaction mode, such as PgBouncer."
          + " Consumers, client ids and temporary destinations need sessions of their own."
          + " In Spring Boot set jmsq.direct-url to the server's own JDBC URL."
          + " Elsewhere use new JmsqConnectionFactory(pooled, direct).";
  private static final String HEAP =
      "The JVM ran out of memory. Give it more with -Xmx, or send smaller messages.";
  private static final String STALE_RECEIPT = "JQ004";
  private static final String NOT_CONNECTED = "08001";
  private static final String NO_CONNECTION_FREE = "53300";

  private Errors() {}

  /** For a connection that could not be had, whoever refused it. Nothing has reached the server. */
  static JMSException notConnected(Exception cause) {
    String state =
        cause instanceof SQLException sql ? Objects.requireNonNullElse(sql.getSQLState(), "") : "";
    if (state.startsWith("28") || state.equals("42501")) {
      return translate((SQLException) cause);
    }
    String text =
        "There was no connection to PostgreSQL to be had, so nothing was sent or settled. "
            + (cause instanceof SQLException sql ? describe(sql) : cause);
    return causedBy(
        state.isEmpty() || state.startsWith("53")
            ? new ResourceAllocationException(text, NO_CONNECTION_FREE)
            : new JMSException(text, isConnectionLoss(state) ? NOT_CONNECTED : state),
        cause);
  }

  static JMSException translate(SQLException cause) {
    String state = Objects.requireNonNullElse(cause.getSQLState(), "08000");
    String text = describe(cause);
    JMSException error =
        switch (state) {
          case "JQ001" -> new InvalidDestinationException(text, state);
          case "JQ002" -> new InvalidSelectorException(text, state);
          case "JQ003", "22P05" -> new MessageFormatException(text, state);
          case STALE_RECEIPT, "JQ005", "25006", "25P02", "55P03" ->
              new IllegalStateException(text, state);
          case "JQ006", "54000", "53100", "53200", NO_CONNECTION_FREE ->
              new ResourceAllocationException(text, state);
          case "42501", "28000", "28P01" -> new JMSSecurityException(text, state);
          case "40001", "40P01" -> new TransactionRolledBackException(text, state);
          case "3F000" -> new JMSException(MISSING + " The server said: " + text, state);
          case "42883" ->
              new JMSException(
                  "The jmsq extension is missing or too old. "
                      + UPDATE
                      + " The server said: "
                      + text,
                  state);
          default -> new JMSException(text, state);
        };
    return causedBy(error, cause);
  }

  /** For a message that has arrived, and that there is no memory to unpack. */
  public static JMSException tooLargeForHeap(OutOfMemoryError cause) {
    return causedBy(
        new ResourceAllocationException("A message could not be read. " + HEAP, "53200"), cause);
  }

  static JMSException hungUpForHeap(OutOfMemoryError cause) {
    return causedBy(
        new ResourceAllocationException(
            "The connection to PostgreSQL was closed. " + HEAP, "08006"),
        cause);
  }

  /** For a transaction that an error has ended. */
  public static JMSException rolledBack(JMSException cause) {
    return causedBy(
        new TransactionRolledBackException(
            "The transaction was rolled back: " + cause.getMessage(), cause.getErrorCode()),
        cause);
  }

  /** For a commit that has failed, which says whether that leaves its outcome open. */
  public static JMSException ofCommit(JMSException cause) {
    if (!isInDoubt(cause)) {
      return cause instanceof TransactionRolledBackException ? cause : rolledBack(cause);
    }
    return causedBy(
        new JMSException(
            "The connection was lost, and the transaction may or may not have committed. "
                + cause.getMessage(),
            cause.getErrorCode()),
        cause);
  }

  /** Records the cause both as Java and as JMS do. */
  public static <T extends JMSException> T causedBy(T error, Throwable cause) {
    if (cause instanceof Exception linked) {
      error.setLinkedException(linked);
    }
    error.initCause(cause);
    return error;
  }

  /** Whether a connection failed, or the server could not be reached. */
  public static boolean isConnectionLoss(JMSException error) {
    return isConnectionLoss(Objects.requireNonNullElse(error.getErrorCode(), ""));
  }

  /** Whether what was asked of the server may or may not have happened. */
  public static boolean isInDoubt(JMSException error) {
    return isConnectionLoss(error)
        && !NOT_CONNECTED.equals(error.getErrorCode())
        && !(error instanceof TransactionRolledBackException);
  }

  /** Whether the server got a statement and refused it, so that a smaller one may succeed. */
  public static boolean isRefusal(JMSException error) {
    return error.getErrorCode() != null
        && !isConnectionLoss(error)
        && !error.getErrorCode().startsWith("28")
        && !error.getErrorCode().equals(NO_CONNECTION_FREE);
  }

  private static boolean isConnectionLoss(String state) {
    return state.startsWith("08")
        || state.startsWith("57P")
        || state.equals("25P03")
        || state.equals("25P04");
  }

  /** Whether something that needs a session was tried through a pooler that keeps none. */
  public static boolean isPoolerRefusal(JMSException error) {
    return POOLER.equals(error.getMessage());
  }

  /** Whether a message was no longer its receiver's to settle. */
  public static boolean isStaleReceipt(JMSException error) {
    return STALE_RECEIPT.equals(error.getErrorCode());
  }

  static String describe(SQLException cause) {
    ServerErrorMessage server = null;
    if (cause instanceof PSQLException error) {
      server = error.getServerErrorMessage();
    } else if (cause instanceof PSQLWarning warning) {
      server = warning.getServerErrorMessage();
    }
    if (server == null) {
      return cause.getMessage();
    }
    return Stream.of(server.getMessage() + ".", server.getDetail(), server.getHint())
        .filter(Objects::nonNull)
        .collect(Collectors.joining(" "));
  }
}
