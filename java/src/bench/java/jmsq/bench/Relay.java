package jmsq.bench;

import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.util.Arrays;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;

/** Passes on loopback connections, 1 ms late each way. It limits no bandwidth. */
final class Relay {
  private static final long DELAY_NANOS = TimeUnit.MILLISECONDS.toNanos(1);

  /** One with no bytes is the end. */
  private record Packet(byte[] bytes, long due) {}

  private interface Job {
    void run() throws IOException, InterruptedException;
  }

  private Relay() {}

  /** Gives the port that leads to that one, for as long as the JVM runs. */
  static int to(int port) throws IOException {
    InetAddress loopback = InetAddress.getLoopbackAddress();
    ServerSocket door = new ServerSocket(0, 0, loopback);
    start(
        () -> {
          while (true) {
            Socket client = door.accept();
            Socket server = new Socket(loopback, port);
            pass(client, server);
            pass(server, client);
          }
        });
    return door.getLocalPort();
  }

  private static void pass(Socket from, Socket to) throws IOException {
    BlockingQueue<Packet> underWay = new LinkedBlockingQueue<>();
    to.setTcpNoDelay(true);
    start(() -> read(from, underWay));
    start(() -> write(underWay, to));
  }

  private static void read(Socket from, BlockingQueue<Packet> underWay) throws IOException {
    byte[] buffer = new byte[1 << 16];
    try {
      for (int count = from.getInputStream().read(buffer);
          count > 0;
          count = from.getInputStream().read(buffer)) {
        underWay.add(new Packet(Arrays.copyOf(buffer, count), System.nanoTime() + DELAY_NANOS));
      }
    } finally {
      underWay.add(new Packet(null, 0));
    }
  }

  private static void write(BlockingQueue<Packet> underWay, Socket to)
      throws IOException, InterruptedException {
    try (to) {
      for (Packet packet = underWay.take(); packet.bytes != null; packet = underWay.take()) {
        while (packet.due - System.nanoTime() > 0) {
          LockSupport.parkNanos(packet.due - System.nanoTime());
        }
        to.getOutputStream().write(packet.bytes);
      }
    }
  }

  private static void start(Job job) {
    Thread thread =
        new Thread(
            () -> {
              try {
                job.run();
              } catch (IOException | InterruptedException e) {
                // One end has hung up, and the other now hears of it.
              }
            },
            "relay");
    thread.setDaemon(true);
    thread.start();
  }
}
