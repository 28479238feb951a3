import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.time.OffsetDateTime;
import java.util.HexFormat;
import java.util.StringJoiner;
import org.postgresql.PGConnection;

/** Runs statements through JDBC. The protocol is described in drivers.py. */
public final class Probe {
    private static final HexFormat HEX = HexFormat.of();

    private static Object decode(String word) {
        String[] parts = word.split(":", -1);
        byte[] bytes = HEX.parseHex(parts[1]);
        String text = new String(bytes, UTF_8);
        return switch (parts[0]) {
            case "null" -> null;
            case "bytes" -> bytes;
            case "bool" -> Boolean.valueOf(text);
            case "int" -> Integer.valueOf(text);
            case "long" -> Long.valueOf(text);
            case "float" -> Double.valueOf(text);
            case "time" -> OffsetDateTime.parse(text);
            case "list" -> text.split(",");
            default -> text;
        };
    }

    private static String encode(Object value) {
        if (value instanceof byte[] bytes) {
            return "bytes:" + HEX.formatHex(bytes);
        }
        String kind = value == null ? "null"
                : value instanceof Boolean ? "bool"
                : value instanceof Number ? "long" : "text";
        return kind + ":" + HEX.formatHex(String.valueOf(value).getBytes(UTF_8));
    }

    private static String encodeRows(ResultSet rows) throws SQLException {
        var answer = new StringJoiner(" ").add("ok");
        while (rows != null && rows.next()) {
            var row = new StringJoiner(",");
            for (int i = 1; i <= rows.getMetaData().getColumnCount(); i++) {
                row.add(encode(rows.getObject(i)));
            }
            answer.add(row.toString());
        }
        return answer.toString();
    }

    private static String answer(Connection conn, String[] words) throws SQLException {
        if (words[0].equals("notifications")) {
            int timeout = (Integer) decode(words[1]);
            return "ok " + encode(conn.unwrap(PGConnection.class).getNotifications(timeout).length);
        }
        try (var statement = conn.prepareStatement((String) decode(words[1]))) {
            for (int i = 2; i < words.length; i++) {
                statement.setObject(i - 1, decode(words[i]));
            }
            if (words[0].equals("update")) {
                statement.executeUpdate();
            } else {
                statement.execute();
            }
            return encodeRows(statement.getResultSet());
        }
    }

    public static void main(String[] arguments) throws IOException, SQLException {
        var input = new BufferedReader(new InputStreamReader(System.in, UTF_8));
        Connection conn = null;
        for (String line; (line = input.readLine()) != null; ) {
            String[] words = line.split(" ");
            if (words[0].equals("connect")) {
                conn = DriverManager.getConnection((String) decode(words[1]));
                System.out.println("ok");
                continue;
            }
            try {
                System.out.println(answer(conn, words));
            } catch (SQLException error) {
                System.out.println("error " + error.getSQLState() + " " + encode(error.toString()));
            }
        }
    }
}
