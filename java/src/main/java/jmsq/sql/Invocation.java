package jmsq.sql;

import java.util.ArrayList;
import java.util.List;
import java.util.StringJoiner;

/**
 * A statement that ends in a function call, and has only the arguments that are given. The driver
 * and the server spend time on each parameter at every execution, and none on a default.
 */
final class Invocation {
  private final StringJoiner sql;
  private final List<Object> parameters = new ArrayList<>();

  /** Takes the statement up to the function's name. */
  Invocation(String start) {
    sql = new StringJoiner(", ", start + "(", ")");
  }

  /** Adds an argument that has one parameter, unless the value is null. */
  Invocation with(String argument, Object value) {
    return value == null ? this : withEvenNull(argument, value);
  }

  Invocation withEvenNull(String argument, Object value) {
    sql.add(argument);
    parameters.add(value);
    return this;
  }

  /** Adds a parameter for a part of the statement that comes after the call. */
  Invocation then(Object value) {
    parameters.add(value);
    return this;
  }

  String sql() {
    return sql.toString();
  }

  Object[] parameters() {
    return parameters.toArray();
  }
}
